# The command is what is under test, and a sanitizer would replace the allocators of these two.
add_executable(attach_host host.c waits.c)
add_library(attach_killer MODULE killer.c)
set_target_properties(attach_killer PROPERTIES PREFIX "")
foreach(target attach_host attach_killer)
  target_compile_options(${target} PRIVATE -fno-sanitize=all)
  target_link_options(${target} PRIVATE -fno-sanitize=all)
endforeach()

swv_test(cli_attach SOURCES attach.c shell.c ../scripts.c)
target_compile_definitions(test_cli_attach PRIVATE C_COMPILER="${CMAKE_C_COMPILER}")
add_dependencies(test_cli_attach attach_host stackweave-cli)
swv_test(cli_attach_harm SOURCES harm.c shell.c ../scripts.c)
add_dependencies(test_cli_attach_harm attach_host attach_killer stackweave-cli)

if(SWV_ARCH STREQUAL aarch64)
  add_run(cli_attach_refusal test_cli_attach emulated says_that_it_needs_x86_64)
endif()
