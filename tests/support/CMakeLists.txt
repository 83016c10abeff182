add_library(swv_test_support STATIC run.c)
if(SWV_ARCH STREQUAL x86_64)
  target_sources(swv_test_support PRIVATE step.c)
endif()
target_link_libraries(swv_test_support PRIVATE PkgConfig::CMOCKA)
list(JOIN CMAKE_CROSSCOMPILING_EMULATOR " " emulator)
target_compile_definitions(swv_test_support PUBLIC
  SOURCE_DIR="${PROJECT_SOURCE_DIR}"
  BUILD_DIR="${PROJECT_BINARY_DIR}"
  TEST_BIN_DIR="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}"
  TEST_LIB_DIR="${CMAKE_LIBRARY_OUTPUT_DIRECTORY}"
  STACKWEAVE_COMMAND="${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_BINDIR}/stackweave"
  EMULATOR="${emulator}"
  WITH_LIBUNWIND=$<BOOL:${STACKWEAVE_LIBUNWIND}>
  SANITIZED=${sanitized})
