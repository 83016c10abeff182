swv_test(native_tables SOURCES test_tables.c LABELS emulated)
swv_emulate_in_blocks(test_native_tables)
swv_use_target_tools(native_tables)

if(NOT STACKWEAVE_SANITIZE)
  foreach(kind pie static static-pie)
    add_executable(described-${kind} described.c)
    target_compile_options(described-${kind} PRIVATE -g -fno-asynchronous-unwind-tables
                           -fno-unwind-tables)
    target_link_options(described-${kind} PRIVATE -${kind} LINKER:--build-id=none)
    target_link_libraries(described-${kind} PRIVATE stackweave-core-static -Wl,--no-eh-frame-hdr)
    add_dependencies(test_native_tables described-${kind})
  endforeach()
endif()

if(SWV_ARCH STREQUAL x86_64)
  add_run(native_tables_extra test_native_tables extra extra)
  add_test(NAME native_tables_fuzz COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/fuzz_files.sh
           ${PROJECT_SOURCE_DIR} ${SWV_ARCH} 15000)
  set_tests_properties(native_tables_fuzz PROPERTIES LABELS extra)
endif()
