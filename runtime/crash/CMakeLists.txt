swv_sources(signal destination.c dump.c fault.c namer.c outline.c output.c postmortem.c report.c
            service.c)
swv_sources(core install.c)
target_compile_definitions(swv_core PRIVATE BIN_DIR="${CMAKE_INSTALL_BINDIR}"
                           LIB_DIR="${CMAKE_INSTALL_LIBDIR}")
