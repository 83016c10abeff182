# Only the agent samples allocations. The hosts add their hooks to this list.
target_sources(swv_alloc INTERFACE blocks.c bytes.c heaps.c malloc.c redirect.c run.c)
