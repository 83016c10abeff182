pkg_check_modules(LUA54 REQUIRED IMPORTED_TARGET lua5.4)
pkg_check_modules(LIBUNWIND REQUIRED IMPORTED_TARGET libunwind)
add_executable(bench_lua_capture capture.c)
target_link_libraries(bench_lua_capture PRIVATE stackweave::core PkgConfig::LUA54
                      PkgConfig::LIBUNWIND)

add_executable(bench_lua_allocations allocations.c)
target_link_libraries(bench_lua_allocations PRIVATE stackweave::core PkgConfig::LUA54)

# It loads the tests' probe module.
if(STACKWEAVE_TESTS)
  configure_file(races.in ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/bench_lua_races @ONLY)
endif()
