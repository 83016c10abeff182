add_subdirectory(ffi)
add_subdirectory(lua)
add_subdirectory(luajit)
