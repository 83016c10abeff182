swv_sources(signal dump.c fault.c namer.c outline.c output.c postmortem.c
            redeliver.c report.c service.c signals.c summon.c)
swv_sources(core altstack.c claim.c hooks.c install.c rebind.c)
target_compile_definitions(swv_core PRIVATE BIN_DIR="${CMAKE_INSTALL_BINDIR}"
                           LIB_DIR="${CMAKE_INSTALL_LIBDIR}")
