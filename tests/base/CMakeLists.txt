pkg_check_modules(ZLIB REQUIRED IMPORTED_TARGET zlib)
swv_test(base_unpacking SOURCES unpacking.c LIBRARIES PkgConfig::ZLIB)

swv_test(base_hash_table SOURCES hash_table.c LABELS emulated)
target_link_options(test_base_hash_table PRIVATE LINKER:--wrap=calloc LINKER:--wrap=reallocarray)

swv_test(base_reads SOURCES reads.c LABELS emulated)
add_dependencies(test_base_reads plugin-24-sha1)

add_executable(faulting_host faulting_host.c crashes.c)
target_link_libraries(faulting_host PRIVATE stackweave-core-static)
swv_test(base_recovery SOURCES recovery.c)
add_dependencies(test_base_recovery faulting_host stackweave-cli)

add_executable(sandbox sandbox.c)
swv_test(base_sandboxes SOURCES sandboxes.c)
target_compile_definitions(test_base_sandboxes PRIVATE EXAMPLE="$<TARGET_FILE:example_lua_backtrace>"
                           MODULE="$<TARGET_FILE:stackweave-lua5.4>")
add_dependencies(test_base_sandboxes sandbox plain_host example_lua_backtrace stackweave-cli
                 stackweave-lua5.4)

swv_test(base_runtimes SOURCES runtimes.c LABELS extra)
add_dependencies(test_base_runtimes stackweave-cli)

# Valgrind runs neither sanitized programs nor another architecture's, and Debian 12's cannot read
# clang's DWARF 5.
if(NOT STACKWEAVE_SANITIZE AND NOT CMAKE_CROSSCOMPILING AND CMAKE_C_COMPILER_ID STREQUAL GNU)
  swv_test(base_valgrind SOURCES valgrind.c LABELS extra)
  set_source_files_properties(bare.c PROPERTIES COMPILE_OPTIONS
    "-O2;-g0;-fomit-frame-pointer;-fno-asynchronous-unwind-tables;-fno-unwind-tables")
  foreach(lua lua5.4 luajit)
    pkg_check_modules(VALGRIND_${lua} REQUIRED IMPORTED_TARGET ${lua})
    add_executable(valgrind_${lua} valgrind_host.c bare.c)
    target_link_libraries(valgrind_${lua} PRIVATE swv_test_support stackweave-core
                          PkgConfig::VALGRIND_${lua})
    add_dependencies(test_base_valgrind valgrind_${lua} stackweave-cli)
  endforeach()
endif()
