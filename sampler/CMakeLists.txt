add_subdirectory(crash)
