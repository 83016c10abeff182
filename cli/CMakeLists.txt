file(RELATIVE_PATH private_dir ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/stackweave)

# Linked statically, since the commands use the library's internal interfaces.
add_executable(stackweave-cli calibrator.c diff.c export.c layout.c main.c messages.c options.c
               preload.c program.c rare_calls.c report.c selection.c unwind_survey.c watchdog.c
               ../runtime/agent/obstacle.c)
set_target_properties(stackweave-cli PROPERTIES OUTPUT_NAME stackweave)
target_link_libraries(stackweave-cli PRIVATE swv_diff stackweave-static)
target_compile_definitions(stackweave-cli PRIVATE PRIVATE_LIB_DIR="${private_dir}"
                           ARCH_FOLDER="${SWV_ARCH}")
add_dependencies(stackweave-cli stackweave-agent)
install(TARGETS stackweave-cli)
install(FILES stackweave.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)

add_subdirectory(record)
add_subdirectory(catch)
add_subdirectory(attach)
add_subdirectory(doctor)
