pkg_check_modules(LIBDW REQUIRED IMPORTED_TARGET libdw libelf)

swv_test(cfi_rows SOURCES test_cfi_rows.c LIBRARIES PkgConfig::LIBDW LABELS emulated)
swv_emulate_in_blocks(test_cfi_rows)

if(SWV_ARCH STREQUAL x86_64)
  add_test(NAME cfi_fuzz COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/fuzz_eh_frame.sh
           ${PROJECT_SOURCE_DIR} ${SWV_ARCH} 200000 ${native_subjects})
  set_tests_properties(cfi_fuzz PROPERTIES LABELS extra)
endif()
