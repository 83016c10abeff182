add_executable(bench_symbols symbols.c ${PROJECT_SOURCE_DIR}/tests/symbols/offline.c)
target_link_libraries(bench_symbols PRIVATE stackweave-static)
