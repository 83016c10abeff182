swv_sources(signal movers.c name_cache.c)

add_subdirectory(jit)
add_subdirectory(puc)
