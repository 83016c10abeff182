# More scenarios for the sampler's two hosts.
foreach(host plain_host embedding_host)
  target_sources(${host} PRIVATE host/agent.c host/masks.c host/stacks.c host/versions.c)
endforeach()

add_executable(locker locker.c)

swv_test(signals SOURCES forms.c ${PROJECT_SOURCE_DIR}/tests/support/profiles.c LABELS emulated)
target_compile_definitions(test_signals PRIVATE AGENT="$<TARGET_FILE:stackweave-agent>")
add_dependencies(test_signals locker plain_host embedding_host stackweave-cli)

swv_test(signals_restart SOURCES restart.c LABELS emulated)

swv_test(signals_other_thread SOURCES other_thread.c)
