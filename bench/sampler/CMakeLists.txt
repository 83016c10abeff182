pkg_check_modules(BENCH_SAMPLER_LUA REQUIRED IMPORTED_TARGET lua5.4)
add_executable(bench_host_cost host_cost.c)
target_link_libraries(bench_host_cost PRIVATE stackweave-core PkgConfig::BENCH_SAMPLER_LUA)
