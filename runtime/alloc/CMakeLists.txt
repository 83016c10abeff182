# Only the agent samples allocations. The hosts add their hooks to this list.
target_sources(swv_alloc INTERFACE blocks.c bytes.c heaps.c malloc.c redirect.c run.c
                                   ${SWV_ARCH}/shortcuts.c)
if(SWV_ARCH STREQUAL x86_64)
  target_sources(swv_alloc INTERFACE x86_64/stubs.S)
endif()
