add_library(empty_handler MODULE empty_handler.c)
add_executable(bench_waiting waiting.c)
add_dependencies(bench_waiting stackweave-cli)
