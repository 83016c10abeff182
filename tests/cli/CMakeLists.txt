foreach(name record terminal)
  swv_test(cli_${name} SOURCES ${name}.c ../support/profiles.c)
  add_dependencies(test_cli_${name} plain_host embedding_host stackweave-cli)
endforeach()
target_compile_definitions(test_cli_record PRIVATE C_COMPILER="${CMAKE_C_COMPILER}")

swv_test(cli_command SOURCES command.c LIBRARIES profile_fixture stackweave-static)
add_dependencies(test_cli_command stackweave-cli)

swv_test(cli_reports SOURCES reports.c scripts.c LIBRARIES profile_fixture stackweave-static)
target_compile_definitions(test_cli_reports PRIVATE C_COMPILER="${CMAKE_C_COMPILER}")
add_dependencies(test_cli_reports stackweave-cli)

swv_test(cli_outputs SOURCES outputs.c scripts.c LIBRARIES profile_fixture stackweave-static)
add_dependencies(test_cli_outputs stackweave-cli)
if(TARGET stackweave-lua5.4)
  add_dependencies(test_cli_outputs stackweave-lua5.4)
endif()

swv_test(cli_vms SOURCES vms.c ../support/profiles.c)
target_compile_definitions(test_cli_vms PRIVATE C_COMPILER="${CMAKE_C_COMPILER}")
add_executable(vm_loader vm_loader.c)
add_dependencies(test_cli_vms vm_loader plain_host stackweave-cli)

swv_test(cli_late_vms SOURCES late_vms.c ../support/profiles.c)
add_executable(late_host late_host.c)
target_link_libraries(late_host PRIVATE stackweave-core)
add_dependencies(test_cli_late_vms late_host stackweave-cli)

swv_test(cli_wakings SOURCES wakings.c ../../cli/record/pace.c ../support/profiles.c)
add_executable(watching_host watching_host.c)
add_dependencies(test_cli_wakings watching_host stackweave-cli)

# What these test is in the agent, which is never sanitized.
if(NOT STACKWEAVE_SANITIZE)
  add_executable(launcher launcher.c)
  swv_test(cli_unloadable SOURCES unloadable.c scripts.c)
  target_compile_definitions(test_cli_unloadable PRIVATE C_COMPILER="${CMAKE_C_COMPILER}")
  add_dependencies(test_cli_unloadable launcher stackweave-cli)
endif()

swv_test(cli_events SOURCES events.c ../../cli/record/events.c ../../cli/record/strangers.c)
swv_test(cli_relay SOURCES relay.c ../../cli/record/relay.c ../../cli/record/bystander.c)
add_dependencies(test_cli_relay stackweave-cli)

add_executable(jit_host jit_host.c)
# LeakSanitizer fails in a pid namespace that has its parent's /proc.
target_compile_options(jit_host PRIVATE -fno-sanitize=all)
target_link_options(jit_host PRIVATE -fno-sanitize=all)
swv_test(cli_jit_files SOURCES jit_files.c scripts.c)
swv_test(cli_real_jits SOURCES real_jits.c scripts.c LABELS extra)
target_compile_definitions(test_cli_real_jits PRIVATE EXTRAS="${PROJECT_SOURCE_DIR}/build/extras")
add_dependencies(test_cli_jit_files jit_host stackweave-cli)
add_dependencies(test_cli_real_jits stackweave-cli)

add_executable(odd_host odd_host.c)
target_compile_options(odd_host PRIVATE -fno-sanitize=all)
target_link_options(odd_host PRIVATE -fno-sanitize=all)
add_executable(odd_embedder odd_host.c)
target_compile_definitions(odd_embedder PRIVATE EMBEDS
                           STACKWEAVE_COMMAND="$<TARGET_FILE:stackweave-cli>")
target_link_libraries(odd_embedder PRIVATE stackweave)
add_executable(reloader reloader.c)
target_compile_options(reloader PRIVATE -fno-sanitize=all)
target_link_options(reloader PRIVATE -fno-sanitize=all)
swv_test(cli_odd_files SOURCES odd_files.c ../support/profiles.c)
add_dependencies(test_cli_odd_files odd_host odd_embedder reloader stackweave-cli)
if(NOT STACKWEAVE_SANITIZE)
  add_dependencies(test_cli_odd_files described-pie)
endif()

add_subdirectory(continuous)

swv_test(cli_states SOURCES states.c scripts.c LIBRARIES profile_fixture stackweave-static)
add_dependencies(test_cli_states stackweave-cli)

swv_test(cli_diff SOURCES diff.c scripts.c LIBRARIES profile_fixture stackweave-static)
target_compile_definitions(test_cli_diff PRIVATE C_COMPILER="${CMAKE_C_COMPILER}")
add_dependencies(test_cli_diff stackweave-cli)

add_subdirectory(attach)
