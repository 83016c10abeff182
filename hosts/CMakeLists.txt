swv_sources(signal adopt.c slots.c fingerprint.c)
swv_sources(core attach.c discover.c object.c)

add_subdirectory(ffi)
add_subdirectory(lua)
