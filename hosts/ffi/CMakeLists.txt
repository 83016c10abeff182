swv_sources(signal callbacks.c ${SWV_ARCH}/stubs.c ${SWV_ARCH}/dispatch.S)
swv_sources(core names.c)
