add_executable(bench_alloc_loop loop.c)
