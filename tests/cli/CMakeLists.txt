foreach(name record terminal)
  swv_test(cli_${name} SOURCES ${name}.c ../support/profiles.c)
  add_dependencies(test_cli_${name} plain_host embedding_host stackweave-cli)
endforeach()
target_compile_definitions(test_cli_record PRIVATE C_COMPILER="${CMAKE_C_COMPILER}")
# It weighs samples, and a CPU timer fires late beside other work.
set_tests_properties(cli_record PROPERTIES RUN_SERIAL ON)

swv_test(cli_command SOURCES command.c LIBRARIES profile_fixture stackweave-static)
add_dependencies(test_cli_command stackweave-cli)

swv_test(cli_outputs SOURCES outputs.c scripts.c LIBRARIES profile_fixture stackweave-static)
add_dependencies(test_cli_outputs stackweave-cli)
if(TARGET stackweave-lua5.4)
  add_dependencies(test_cli_outputs stackweave-lua5.4)
endif()
