add_driver(test_lua_module lua/module.c)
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
# This test is of the rockspec, so it may build without the optimiser, in a third of the time.
set_property(TEST lua_module_rock APPEND PROPERTY ENVIRONMENT CMAKE_BUILD_TYPE=None)

if(SWV_ARCH STREQUAL x86_64)
  test_module(luajit_debian "" /usr/bin/luajit 5.1)
  test_module(luajit_openresty extra ${extras}/luajit2/usr/bin/luajit 5.1)
  test_module(luajit_current extra ${extras}/luajit-current/bin/luajit 5.1)
endif()
