add_subdirectory(sampler)
add_subdirectory(crash)
