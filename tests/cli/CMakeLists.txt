foreach(name record terminal)
  swv_test(cli_${name} SOURCES ${name}.c ../support/profiles.c)
  add_dependencies(test_cli_${name} plain_host embedding_host stackweave-cli)
endforeach()
target_compile_definitions(test_cli_record PRIVATE C_COMPILER="${CMAKE_C_COMPILER}")

swv_test(cli_command SOURCES command.c LIBRARIES profile_fixture stackweave-static)
add_dependencies(test_cli_command stackweave-cli)
