include(platforms.cmake)

add_library(stackweave-agent MODULE agent.c catch.c environment.c exec.c exports.c filter.c
            first_claim.c frames.c jit_images.c jits.c launch.c loads.c locking.c modules.c
            obstacle.c plugins.c sandbox.c shell.c start.c unwinders.c vms.c)
target_sources(stackweave-agent PRIVATE guest.c guest_dump.c handover.c own_hooks.c recorder_life.c)
target_link_libraries(stackweave-agent PRIVATE swv_alloc)
if(STACKWEAVE_SANITIZE)
  # It is loaded into programs that have no sanitizer runtime, so it needs a plain core.
  foreach(core swv_signal swv_core)
    target_sources(stackweave-agent PRIVATE $<TARGET_PROPERTY:${core},SOURCES>)
    target_compile_definitions(stackweave-agent PRIVATE
                               $<TARGET_PROPERTY:${core},COMPILE_DEFINITIONS>)
    target_include_directories(stackweave-agent PRIVATE
                               $<TARGET_PROPERTY:${core},INCLUDE_DIRECTORIES>)
  endforeach()
  target_compile_options(stackweave-agent PRIVATE -fno-sanitize=all)
  target_link_options(stackweave-agent PRIVATE -fno-sanitize=all)
else()
  target_link_libraries(stackweave-agent PRIVATE stackweave-core-static)
endif()
set(map ${CMAKE_CURRENT_SOURCE_DIR}/${SWV_ARCH}/exports.map)
set_target_properties(stackweave-agent PROPERTIES PREFIX "" LINK_DEPENDS ${map}
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/stackweave)
target_link_options(stackweave-agent PRIVATE ${SWV_COPY_LINK_OPTIONS} LINKER:--version-script=${map}
                    LINKER:-z,defs)
swv_show_to_gdb(stackweave-agent)
swv_link_for_platforms(stackweave-agent stackweave-agent.so)
install(TARGETS stackweave-agent LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/stackweave)
