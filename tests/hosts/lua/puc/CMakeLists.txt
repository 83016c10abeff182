add_library(lua_probe_objects OBJECT probe.c tally.c opaque.c)
set_source_files_properties(opaque.c PROPERTIES COMPILE_OPTIONS
  "-g0;-fno-asynchronous-unwind-tables;-fno-unwind-tables;-fomit-frame-pointer;-fno-sanitize=all")

add_library(lua_probe MODULE ${PROJECT_SOURCE_DIR}/base/util.c
            ${PROJECT_SOURCE_DIR}/tests/support/step.c)
set_target_properties(lua_probe PROPERTIES PREFIX "" OUTPUT_NAME probe
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/lua)
target_link_libraries(lua_probe PRIVATE lua_probe_objects stackweave::core)

swv_test(lua_interpreters SOURCES interpreters.c TIMEOUT 900)
swv_test(lua_extras SOURCES interpreters.c LABELS extra TIMEOUT 900)
target_compile_definitions(test_lua_extras PRIVATE EXTRAS)
add_dependencies(test_lua_interpreters lua_probe)
add_dependencies(test_lua_extras lua_probe)

swv_test(lua_attach SOURCES attach.c LIBRARIES calibrator LABELS emulated)
swv_emulate_in_blocks(test_lua_attach)
target_compile_definitions(test_lua_attach PRIVATE EXAMPLE="$<TARGET_FILE:example_lua_backtrace>")
target_link_options(test_lua_attach PRIVATE LINKER:--wrap=calloc)
add_dependencies(test_lua_attach example_lua_backtrace)

# embedded_test(NAME PACKAGE LINK-ITEM...): PACKAGE gives the headers.
function(embedded_test name package)
  pkg_check_modules(${package} REQUIRED ${package})
  swv_test(lua_embedded_${name} SOURCES embedded.c LIBRARIES lua_probe_objects ${ARGN} m)
  target_include_directories(test_lua_embedded_${name} SYSTEM PRIVATE ${${package}_INCLUDE_DIRS})
endfunction()

embedded_test(51 lua5.1 -llua5.1)
embedded_test(53_symbol_table lua5.3 -l:liblua5.3.a)
embedded_test(54_cxx lua5.4 -llua5.4-c++)
embedded_test(54_no_pie lua5.4 -llua5.4)
target_compile_definitions(test_lua_embedded_54_no_pie PRIVATE LISTED)
set_target_properties(test_lua_embedded_54_no_pie PROPERTIES POSITION_INDEPENDENT_CODE OFF)
target_compile_options(test_lua_embedded_54_no_pie PRIVATE -fno-pie)
target_link_options(test_lua_embedded_54_no_pie PRIVATE -no-pie)
embedded_test(54_hidden lua5.4 -l:liblua5.4.a)
target_compile_definitions(test_lua_embedded_54_hidden PRIVATE HIDDEN)
target_link_options(test_lua_embedded_54_hidden PRIVATE -s)
foreach(name 51 53_symbol_table 54_no_pie 54_hidden)
  set_tests_properties(lua_embedded_${name} PROPERTIES LABELS emulated)
endforeach()

swv_test(lua_recorded SOURCES recorded.c LIBRARIES m)
add_dependencies(test_lua_recorded stackweave-cli)
