swv_sources(signal actions.c handler.c masks.c stacks.c tasks.c threads.c visit.c
            ${SWV_ARCH}/entry.S)
swv_sources(core births.c hooks.c rebind.c service.c waits.c)
