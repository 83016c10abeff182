swv_sources(signal chain.c describe.c frame.c function.c greenlet.c identity.c lines.c link.c
            native.c pairs.c text.c threads.c weave.c ${SWV_ARCH}/generated.c)
swv_sources(core calibrate.c collector.c layout.c ${SWV_ARCH}/machine.c)
swv_sources(full builtins.c definitions.c naming.c tables.c)
swv_sources(core heap.c)
target_sources(swv_alloc INTERFACE heap_watcher.c)
