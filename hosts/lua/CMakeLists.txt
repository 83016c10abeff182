swv_sources(signal resizers.c name_cache.c)

add_subdirectory(jit)
add_subdirectory(puc)
