swv_sources(signal capture.c entry.c inspect.c physical.c print.c report.c ${SWV_ARCH}/entry.S)
swv_sources(core owner.c)
