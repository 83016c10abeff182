add_subdirectory(jit)
add_subdirectory(lua)
