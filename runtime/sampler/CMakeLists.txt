swv_sources(signal clocks.c encode.c handler.c host_action.c kernel_clock.c perf.c ring.c)
swv_sources(core definitions.c labels.c reader.c sampler.c service.c threads.c)
