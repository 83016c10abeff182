target_sources(stackweave-cli PRIVATE allocations.c)
target_sources(stackweave-cli PRIVATE bystander.c descriptors.c events.c images.c keeper.c
               listener.c notes.c outputs.c pace.c record.c relay.c session.c strangers.c
               vm_files.c vm_lines.c vms.c)
target_sources(stackweave-cli PRIVATE schedule.c series.c server.c window.c)

if(STACKWEAVE_SERVE)
  pkg_check_modules(SWV_HTTP QUIET IMPORTED_TARGET libmicrohttpd>=0.9.71)
  if(NOT SWV_HTTP_FOUND)
    message(FATAL_ERROR "`record --serve` needs libmicrohttpd, with its development files. "
                        "All else builds without it: -DSTACKWEAVE_SERVE=OFF.")
  endif()
  add_library(stackweave-http MODULE http.c)
  target_link_libraries(stackweave-http PRIVATE PkgConfig::SWV_HTTP)
  set_target_properties(stackweave-http PROPERTIES PREFIX "" C_VISIBILITY_PRESET hidden
                        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/stackweave)
  add_dependencies(stackweave-cli stackweave-http)
  install(TARGETS stackweave-http LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/stackweave)
endif()
