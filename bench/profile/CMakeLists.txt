add_executable(bench_profile_scale scale.c)
target_link_libraries(bench_profile_scale PRIVATE stackweave-static)
target_compile_definitions(bench_profile_scale PRIVATE
                           STACKWEAVE_COMMAND="$<TARGET_FILE:stackweave-cli>")
add_dependencies(bench_profile_scale stackweave-cli)
