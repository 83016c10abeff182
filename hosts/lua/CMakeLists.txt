swv_sources(signal chunk.c failures.c name.c ranking.c resizers.c)
swv_sources(core attach.c recognise.c)
swv_sources(full definitions.c expectation.c lexer.c naming.c)
swv_sources(core heap.c)
target_sources(swv_alloc INTERFACE heap_watcher.c)

add_subdirectory(jit)
add_subdirectory(puc)
