swv_sources(signal command.c confinement.c destination.c dump.c fault.c job.c outline.c output.c
            postmortem.c registers.c report.c report_file.c server.c service.c surroundings.c)
swv_sources(signal lost_files.c)
swv_sources(core install.c)
target_compile_definitions(swv_core PRIVATE BIN_DIR="${CMAKE_INSTALL_BINDIR}"
                           LIB_DIR="${CMAKE_INSTALL_LIBDIR}")
