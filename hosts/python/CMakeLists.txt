swv_sources(signal chain.c describe.c function.c identity.c lines.c text.c threads.c weave.c)
swv_sources(core calibrate.c layout.c)
swv_sources(full builtins.c naming.c tables.c)
