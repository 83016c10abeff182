swv_sources(signal altstack.c destination.c dump.c fault.c masks.c namer.c outline.c output.c
            postmortem.c redeliver.c report.c service.c signals.c summon.c)
swv_sources(core claim.c hooks.c install.c rebind.c threads.c)
target_compile_definitions(swv_core PRIVATE BIN_DIR="${CMAKE_INSTALL_BINDIR}"
                           LIB_DIR="${CMAKE_INSTALL_LIBDIR}")
