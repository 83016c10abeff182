swv_test(cli_windows SOURCES windows.c ../scripts.c)
add_dependencies(test_cli_windows stackweave-cli)
target_compile_definitions(test_cli_windows PRIVATE C_COMPILER="${CMAKE_C_COMPILER}")

if(STACKWEAVE_SERVE)
  swv_test(cli_serve SOURCES serve.c ../scripts.c)
  add_dependencies(test_cli_serve stackweave-cli)
endif()
