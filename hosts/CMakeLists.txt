swv_sources(signal adopt.c movers.c name_cache.c slots.c stamp.c)
swv_sources(core attach.c discover.c object.c)

add_subdirectory(ffi)
add_subdirectory(lua)
add_subdirectory(luajit)
