pkg_check_modules(LIBUNWIND REQUIRED IMPORTED_TARGET libunwind)

add_library(plain_sites OBJECT sites.c)
add_library(fp_sites OBJECT sites.c)
add_library(module_sites MODULE sites.c)
foreach(table plain_sites fp_sites module_sites)
  target_compile_definitions(${table} PRIVATE TABLE=${table})
  target_compile_options(${table} PRIVATE -O1 -g0 -fomit-frame-pointer)
endforeach()
target_compile_options(fp_sites PRIVATE -fno-omit-frame-pointer)

add_executable(bench_native bench_native.c)
target_compile_definitions(bench_native PRIVATE SITES_MODULE="$<TARGET_FILE:module_sites>")
# libgcc comes first, so that its own calls to _Unwind_* do not land in libunwind.
target_link_libraries(bench_native PRIVATE plain_sites fp_sites stackweave-core
                      -Wl,--no-as-needed gcc_s PkgConfig::LIBUNWIND)
target_link_options(bench_native PRIVATE LINKER:-z,now)
add_dependencies(bench_native module_sites)
