# Builds LIBRARY's consumer twice, shared and static. LIBRARY is core or stackweave.
set(source_core core.c)
set(source_stackweave full.c)
foreach(kind "" -static)
  add_executable(consumer${kind} ${CMAKE_CURRENT_LIST_DIR}/${source_${LIBRARY}})
  target_link_libraries(consumer${kind} PRIVATE stackweave::${LIBRARY}${kind})
endforeach()
