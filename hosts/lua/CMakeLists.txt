swv_sources(signal chunk.c name_cache.c ranking.c resizers.c)

add_subdirectory(jit)
add_subdirectory(puc)
