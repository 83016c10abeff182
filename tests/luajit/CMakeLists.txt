pkg_check_modules(LUAJIT QUIET IMPORTED_TARGET luajit)
set(extras ${PROJECT_SOURCE_DIR}/build/extras)

# add_run(NAME PROGRAM LABEL ARGUMENT...) runs a test program with arguments. LABEL may be "".
function(add_run name program label)
  add_test(NAME ${name} COMMAND ${program} ${ARGN})
  set_tests_properties(${name} PROPERTIES LABELS "${label}" TIMEOUT 900 SKIP_RETURN_CODE 77)
endfunction()

function(add_driver name source)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE swv_test_support PkgConfig::CMOCKA)
endfunction()

if(LUAJIT_FOUND AND SWV_ARCH STREQUAL x86_64)
  swv_test(luajit_builds SOURCES builds.c)
  target_compile_definitions(test_luajit_builds PRIVATE LUAJIT_LIBRARY="${LUAJIT_LINK_LIBRARIES}")

  swv_test(luajit_stacks SOURCES stacks.c loads.c LIBRARIES PkgConfig::LUAJIT)
  target_compile_definitions(test_luajit_stacks PRIVATE
                             LOADS_PATH="${CMAKE_CURRENT_SOURCE_DIR}/loads.lua")

  find_library(LUAJIT_ARCHIVE libluajit-5.1.a)
  if(LUAJIT_ARCHIVE)
    swv_test(luajit_hidden SOURCES hidden.c LIBRARIES ${LUAJIT_ARCHIVE} m)
    target_include_directories(test_luajit_hidden PRIVATE ${LUAJIT_INCLUDE_DIRS})
    target_link_options(test_luajit_hidden PRIVATE -s)
  endif()

  function(test_other_library name folder)
    add_run(luajit_stacks_${name} test_luajit_stacks extra ${folder})
    set_tests_properties(luajit_stacks_${name} PROPERTIES ENVIRONMENT LD_LIBRARY_PATH=${folder})
  endfunction()
  test_other_library(openresty ${extras}/luajit2/usr/lib/x86_64-linux-gnu)
  test_other_library(current ${extras}/luajit-current/lib)
endif()

if(STACKWEAVE_CORE_ONLY)
  return()
endif()

add_driver(test_lua_module module.c)
target_compile_definitions(test_lua_module PRIVATE
                           MODULE_DIR="${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_LIBDIR}/lua")
if(EXISTS ${extras}/lua-5.5.0/include/lua.h)
  swv_lua_module(${extras}/lua-5.5.0/include NO_INSTALL)
endif()

function(test_module name label lua version)
  if(TARGET stackweave-lua${version})
    add_dependencies(test_lua_module stackweave-lua${version})
    add_run(lua_module_${name} test_lua_module "${label}" ${lua} ${version} ${ARGN})
  else()
    add_run(lua_module_${name} sh "${label}" -c
            "echo 'skipped: the module was built without headers for Lua ${version}' && exit 77")
  endif()
endfunction()
foreach(version 5.1 5.3 5.4)
  test_module(${version} "" /usr/bin/lua${version} ${version})
endforeach()
test_module(5.5 extra ${extras}/lua-5.5.0/bin/lua 5.5)
test_module(rock extra /usr/bin/lua5.4 5.4 /usr/bin/luarocks)

if(SWV_ARCH STREQUAL x86_64)
  add_driver(test_luajit_record record.c)
  function(test_program name label luajit)
    add_run(luajit_record_${name} test_luajit_record "${label}" ${luajit})
    test_module(luajit_${name} "${label}" ${luajit} 5.1)
  endfunction()
  test_program(debian "" /usr/bin/luajit)
  test_program(openresty extra ${extras}/luajit2/usr/bin/luajit)
  test_program(current extra ${extras}/luajit-current/bin/luajit)
  add_run(luajit_record_sysbench test_luajit_record extra sysbench)
endif()
