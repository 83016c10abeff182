# What the other folders show by starting programs of this machine, in a form that an emulator can run.
pkg_check_modules(EMULATED_LUA REQUIRED IMPORTED_TARGET lua5.4)

add_library(emulated_work OBJECT work.c)
target_compile_options(emulated_work PRIVATE -g -O2 -fno-sanitize=all)
target_link_libraries(emulated_work PUBLIC PkgConfig::EMULATED_LUA swv_test_support)

swv_test(emulated_samples SOURCES samples.c ../support/profiles.c
         LIBRARIES emulated_work stackweave-static LABELS emulated)

swv_test(emulated_mapped_file SOURCES mapped_file.c LABELS emulated)

# The same program knowing nothing of us, and with the crash handler.
foreach(kind plain embedding)
  add_executable(${kind}_subject subject.c)
  target_compile_definitions(${kind}_subject PRIVATE EMBEDDED=$<STREQUAL:${kind},embedding>)
  target_compile_options(${kind}_subject PRIVATE -g -O2 -fno-sanitize=all)
  target_link_libraries(${kind}_subject PRIVATE emulated_work)
endforeach()
target_link_libraries(embedding_subject PRIVATE stackweave-core)

swv_test(emulated_programs SOURCES programs.c ../support/profiles.c LABELS emulated)
target_compile_definitions(test_emulated_programs PRIVATE ADDR2LINE="${CMAKE_ADDR2LINE}")
add_dependencies(test_emulated_programs plain_subject embedding_subject stackweave-cli)

if(SWV_ARCH STREQUAL aarch64)
  swv_test(emulated_protection SOURCES aarch64/protection.c LABELS emulated)
  target_compile_options(test_emulated_protection PRIVATE -mbranch-protection=standard)
  target_compile_definitions(test_emulated_protection PRIVATE READELF="${CMAKE_READELF}"
                             CORE_ARCHIVE="$<TARGET_FILE:stackweave-core-static>")
endif()

if(CMAKE_CROSSCOMPILING_EMULATOR)
  # With larger pages, qemu faults on SVE's loads from the end of the loader's last page.
  string(REPLACE "max," "max,sve=off," emulator "${CMAKE_CROSSCOMPILING_EMULATOR}")
  foreach(size 16384 65536)
    foreach(test emulated_samples native_contexts)
      add_test(NAME ${test}_page_${size} COMMAND ${emulator} -p ${size} $<TARGET_FILE:test_${test}>)
      set_tests_properties(${test}_page_${size} PROPERTIES LABELS emulated TIMEOUT 300)
    endforeach()
  endforeach()

  # Lua at every instruction, on a heap whose tags the processor checks.
  add_test(NAME emulated_lua_steps WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/tests/hosts/lua/puc/scripts
           COMMAND ${SWV_BLOCK_EMULATOR} ${CMAKE_SYSROOT}/usr/bin/lua5.4 races.lua step)
  set(variables LUA_PATH=./?.lua LUA_CPATH=${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/lua/?.so
                GLIBC_TUNABLES=glibc.mem.tagging=3)
  set_tests_properties(emulated_lua_steps PROPERTIES
                       LABELS emulated TIMEOUT 600 ENVIRONMENT "${variables}")
else()
  swv_test(platforms SOURCES platforms.c)
  target_compile_definitions(test_platforms PRIVATE CMAKE="${CMAKE_COMMAND}")
endif()
