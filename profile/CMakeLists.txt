pkg_check_modules(PROFILE_DEPS REQUIRED IMPORTED_TARGET GLOBAL yajl libprotobuf-c zlib)
target_link_libraries(swv_full_deps INTERFACE PkgConfig::PROFILE_DEPS)

swv_sources(full
  rows.c text.c model.c                                  # the profile in memory
  encode.c decode.c writer.c output.c save.c              # the recording, and files
  names.c view.c filter.c summary.c report.c report_tree.c
  folded.c)

add_subdirectory(live)
