# Linked statically, since the commands use the library's internal interfaces.
add_executable(stackweave-cli main.c messages.c options.c export.c report.c selection.c)
set_target_properties(stackweave-cli PROPERTIES OUTPUT_NAME stackweave)
target_link_libraries(stackweave-cli PRIVATE stackweave-static)
install(TARGETS stackweave-cli)
install(FILES stackweave.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)

add_subdirectory(record)
add_subdirectory(catch)
