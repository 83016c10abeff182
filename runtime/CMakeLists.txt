# agent/ is no part of the core: the top level adds it when the command is built.
add_subdirectory(sampler)
add_subdirectory(crash)
