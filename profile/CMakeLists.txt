pkg_check_modules(PROFILE_DEPS REQUIRED IMPORTED_TARGET GLOBAL yajl libprotobuf-c zlib)
target_link_libraries(swv_full_deps INTERFACE PkgConfig::PROFILE_DEPS)

swv_sources(full text.c)

add_subdirectory(live)
