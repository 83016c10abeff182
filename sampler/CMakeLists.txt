swv_sources(signal clocks.c encode.c handler.c ring.c ${SWV_ARCH}/call_on_stack.S)
swv_sources(core labels.c reader.c sampler.c service.c threads.c)

add_subdirectory(crash)
