add_executable(bench_jitreg scale.c)
target_link_libraries(bench_jitreg PRIVATE stackweave-core-static)
