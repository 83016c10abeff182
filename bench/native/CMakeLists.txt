pkg_check_modules(LIBUNWIND REQUIRED IMPORTED_TARGET libunwind)

foreach(table plain_sites fp_sites)
  add_library(${table} OBJECT sites.c)
  target_compile_definitions(${table} PRIVATE TABLE=${table})
  target_compile_options(${table} PRIVATE -O1 -g0 -fomit-frame-pointer)
endforeach()
target_compile_options(fp_sites PRIVATE -fno-omit-frame-pointer)
add_library(module_sites MODULE $<TARGET_OBJECTS:plain_sites>)
set_target_properties(module_sites PROPERTIES LINKER_LANGUAGE C)

add_executable(bench_native bench_native.c)
target_compile_definitions(bench_native PRIVATE SITES_MODULE="$<TARGET_FILE:module_sites>")
# libgcc comes first, so that its own calls to _Unwind_* do not land in libunwind.
target_link_libraries(bench_native PRIVATE plain_sites fp_sites stackweave-core
                      -Wl,--no-as-needed gcc_s PkgConfig::LIBUNWIND)
target_link_options(bench_native PRIVATE LINKER:-z,now)
add_dependencies(bench_native module_sites)
