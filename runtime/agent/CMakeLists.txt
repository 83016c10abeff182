# For both of the objects that we preload.
set(follow_sources environment.c exec.c launch.c obstacle.c sandbox.c shell.c vms.c)
include(platforms.cmake)

add_library(stackweave-agent MODULE agent.c modules.c signals.c threads.c ${follow_sources})
if(STACKWEAVE_SANITIZE)
  # It is loaded into programs that have no sanitizer runtime, so it needs a plain core.
  foreach(core swv_signal swv_core)
    target_sources(stackweave-agent PRIVATE
                   $<FILTER:$<TARGET_PROPERTY:${core},SOURCES>,EXCLUDE,runtime/crash/>)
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
set(map ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(stackweave-agent PROPERTIES PREFIX "" LINK_DEPENDS ${map}
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/stackweave)
target_link_options(stackweave-agent PRIVATE ${SWV_COPY_LINK_OPTIONS} LINKER:--version-script=${map}
                    LINKER:-z,defs)
swv_link_for_platforms(stackweave-agent stackweave-agent.so)
install(TARGETS stackweave-agent LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/stackweave)

add_library(stackweave-catch MODULE catch.c ${follow_sources})
set_target_properties(stackweave-catch PROPERTIES C_VISIBILITY_PRESET hidden
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/stackweave)
target_link_libraries(stackweave-catch PRIVATE stackweave-core-static)
target_link_options(stackweave-catch PRIVATE ${SWV_COPY_LINK_OPTIONS} LINKER:--exclude-libs,ALL)
swv_link_for_platforms(stackweave-catch libstackweave-catch.so)
install(TARGETS stackweave-catch DESTINATION ${CMAKE_INSTALL_LIBDIR}/stackweave)
