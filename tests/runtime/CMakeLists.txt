add_subdirectory(sampler)
add_subdirectory(signals)
add_subdirectory(crash)
add_subdirectory(alloc)
