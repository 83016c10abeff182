# LuaJIT without GC64. TeX's library stands in for Debian's, and Tarantool loads tests as modules.
set(narrow ${extras}/luajit-narrow/usr)
set(tex ${narrow}/lib/x86_64-linux-gnu)

test_other_library(tex ${tex})
if(EXISTS ${tex})
  foreach(test memory allocations names identity labels suspended)
    add_run(lua_${test}_luajit_tex ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/test_lua_${test}_luajit extra)
    set_tests_properties(lua_${test}_luajit_tex PROPERTIES ENVIRONMENT LD_LIBRARY_PATH=${tex})
  endforeach()
endif()

add_driver(test_tarantool tarantool.c)
target_compile_definitions(test_tarantool PRIVATE TARANTOOL="${narrow}/bin/tarantool")
add_run(luajit_tarantool test_tarantool extra)

# The library stays apart from the module, or else the tests' large thread-local buffers would have
# to fit in the loader's spare static TLS.
function(module_for_tarantool name)
  add_library(${name} MODULE ${ARGN})
  target_include_directories(${name} SYSTEM PRIVATE ${LUAJIT_INCLUDE_DIRS})
  target_link_libraries(${name} PRIVATE swv_test_support stackweave-core PkgConfig::CMOCKA)
  add_dependencies(test_tarantool ${name})
endfunction()

function(test_inside_tarantool test)
  module_for_tarantool(inside_${test} inside.c ${test}.c ${ARGN})
  target_compile_definitions(inside_${test} PRIVATE main=test_main
                             $<TARGET_PROPERTY:test_luajit_${test},COMPILE_DEFINITIONS>)
  target_compile_options(inside_${test} PRIVATE -Wno-missing-prototypes)
endfunction()

module_for_tarantool(switches switches.c)
test_inside_tarantool(stacks loads.c)
test_inside_tarantool(lines family.c)
test_inside_tarantool(recall family.c loads.c)
