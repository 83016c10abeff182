add_subdirectory(ffi)
add_subdirectory(lua)
