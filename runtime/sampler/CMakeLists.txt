swv_sources(signal buffers.c clocks.c encode.c handler.c kernel_clock.c perf.c perf_event.c
            ring.c threads.c)
swv_sources(signal dormant.c off_cpu.c)
swv_sources(core definitions.c labels.c reader.c sampler.c service.c)
swv_sources(core polling.c sighting.c watcher.c)
