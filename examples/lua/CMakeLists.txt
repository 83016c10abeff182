pkg_check_modules(LUA54 REQUIRED IMPORTED_TARGET lua5.4)
add_executable(example_lua_backtrace backtrace.c)
target_link_libraries(example_lua_backtrace PRIVATE stackweave::core PkgConfig::LUA54)
