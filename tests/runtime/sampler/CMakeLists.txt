set(host_sources host/main.c host/loading.c host/processes.c host/sharing.c host/signals.c
                 host/surroundings.c host/threads.c host/throw.cpp host/waits.c)
pkg_check_modules(SAMPLER_LUA REQUIRED lua5.4)

# The same scenarios in a program that knows nothing of us, and in one that embeds the profiler.
foreach(host plain_host embedding_host)
  add_executable(${host} ${host_sources})
  target_compile_definitions(${host} PRIVATE
    EMBEDDED=$<STREQUAL:${host},embedding_host> SANITIZED=${sanitized}
    PLUGIN_DIR="${CMAKE_LIBRARY_OUTPUT_DIRECTORY}")
  target_include_directories(${host} SYSTEM PRIVATE ${SAMPLER_LUA_INCLUDE_DIRS})
  target_link_options(${host} PRIVATE LINKER:-z,now)
  add_dependencies(${host} sampler_alpha sampler_omega sampler_go_like sampler_starter)
endforeach()
target_sources(embedding_host PRIVATE host/embedding.c)
target_link_libraries(embedding_host PRIVATE stackweave)

foreach(name alpha omega)
  add_library(sampler_${name} MODULE host/plugin.c)
  target_compile_definitions(sampler_${name} PRIVATE SPIN=spin_in_${name})
endforeach()

add_library(sampler_starter MODULE host/starter.c)
add_library(sampler_bundled SHARED host/bundled.c)
target_link_libraries(sampler_starter PRIVATE sampler_bundled)
# A sanitizer refuses RTLD_DEEPBIND, and cannot be loaded twice.
foreach(plugin sampler_starter sampler_bundled)
  target_compile_options(${plugin} PRIVATE -fno-sanitize=all)
  target_link_options(${plugin} PRIVATE -fno-sanitize=all)
endforeach()
target_link_options(sampler_starter PRIVATE LINKER:-z,lazy)
add_library(sampler_go_like MODULE host/go_like.c)

set(profiles ${PROJECT_SOURCE_DIR}/tests/support/profiles.c)
swv_test(sampler_hazards SOURCES hazards.c ${profiles})
add_dependencies(test_sampler_hazards plain_host embedding_host stackweave-cli)
swv_test(sampler_surroundings SOURCES surroundings.c ${profiles}
         ${PROJECT_SOURCE_DIR}/tests/cli/scripts.c)
add_dependencies(test_sampler_surroundings plain_host embedding_host stackweave-cli)
swv_test(sampler_waiting SOURCES waiting.c ${profiles} ${PROJECT_SOURCE_DIR}/tests/cli/scripts.c)
add_dependencies(test_sampler_waiting plain_host embedding_host stackweave-cli)
swv_test(sampler_waiting_vms SOURCES waiting_vms.c ${PROJECT_SOURCE_DIR}/tests/cli/scripts.c)
add_dependencies(test_sampler_waiting_vms stackweave-cli)
if(TARGET stackweave-lua5.4)
  add_dependencies(test_sampler_waiting_vms stackweave-lua5.4)
endif()
swv_test(sampler_ring SOURCES ring.c)
swv_test(sampler_task_labels SOURCES task_labels.c LABELS emulated)
swv_test(sampler_period SOURCES period.c)
swv_test(sampler_clocks SOURCES clocks.c clock_model.c LABELS emulated)
swv_emulate_in_blocks(test_sampler_clocks)
swv_test(sampler_api SOURCES api.c ${profiles} LIBRARIES stackweave LABELS emulated)
swv_test(sampler_weights SOURCES weights.c ${profiles} LIBRARIES stackweave LABELS timed)
add_dependencies(test_sampler_weights plain_host embedding_host stackweave-cli)
