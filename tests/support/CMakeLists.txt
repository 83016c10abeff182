add_library(swv_test_support STATIC run.c step.c)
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

# For a test that takes no timer's signal: the emulator is many times faster without -singlestep.
function(swv_emulate_in_blocks target)
  list(REMOVE_ITEM CMAKE_CROSSCOMPILING_EMULATOR -singlestep)
  set_target_properties(${target} PROPERTIES
                        CROSSCOMPILING_EMULATOR "${CMAKE_CROSSCOMPILING_EMULATOR}")
endfunction()
