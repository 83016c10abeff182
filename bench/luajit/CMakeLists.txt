pkg_check_modules(LUAJIT QUIET IMPORTED_TARGET luajit)
if(LUAJIT_FOUND AND SWV_ARCH STREQUAL x86_64)
  set(loads ${PROJECT_SOURCE_DIR}/tests/hosts/lua/jit/loads)
  add_executable(bench_luajit_stress stress.c ${loads}.c)
  target_compile_definitions(bench_luajit_stress PRIVATE LOADS_PATH="${loads}.lua")
  target_link_libraries(bench_luajit_stress PRIVATE stackweave-core-static PkgConfig::LUAJIT)

  set(family ${PROJECT_SOURCE_DIR}/tests/hosts/lua/jit/family)
  add_executable(bench_luajit_lines lines.c ${family}.c)
  target_compile_definitions(bench_luajit_lines PRIVATE FAMILY_PATH="${family}.lua")
  target_link_libraries(bench_luajit_lines PRIVATE stackweave-core-static PkgConfig::LUAJIT)

  pkg_check_modules(LIBUNWIND REQUIRED IMPORTED_TARGET libunwind)
  add_executable(bench_luajit_capture capture.c)
  target_link_libraries(bench_luajit_capture PRIVATE stackweave::core PkgConfig::LUAJIT
                        PkgConfig::LIBUNWIND)
endif()
