add_executable(churn churn.c)
target_link_libraries(churn PRIVATE stackweave-static)
add_dependencies(churn stackweave-cli)
