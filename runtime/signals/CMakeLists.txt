swv_sources(signal actions.c handler.c masks.c restart.c sigurg.c stacks.c tasks.c threads.c
            visit.c work_stack.c ${SWV_ARCH}/entry.S)
swv_sources(core births.c blocked.c capture_thread.c exec_hooks.c hooks.c rebind.c
            recovery.c service.c waits.c)
