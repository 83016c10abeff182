target_sources(stackweave-cli PRIVATE catch.c late_lua.c names.c)

add_library(stackweave-catch MODULE preload.c ${follow_sources})
set_target_properties(stackweave-catch PROPERTIES C_VISIBILITY_PRESET hidden
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/stackweave)
target_link_libraries(stackweave-catch PRIVATE stackweave-core-static)
target_link_options(stackweave-catch PRIVATE ${SWV_COPY_LINK_OPTIONS} LINKER:--exclude-libs,ALL)
add_dependencies(stackweave-cli stackweave-catch)
install(TARGETS stackweave-catch DESTINATION ${CMAKE_INSTALL_LIBDIR}/stackweave)
