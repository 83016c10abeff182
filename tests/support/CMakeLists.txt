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
  WITH_ZYDIS=$<BOOL:${STACKWEAVE_ZYDIS}>
  SANITIZED=${sanitized})

# With -singlestep, qemu can deliver a signal at any instruction. Without it, qemu translates whole
# blocks and is many times faster. swv_emulate_in_blocks is for tests that need no such signals.
set(block_emulator ${CMAKE_CROSSCOMPILING_EMULATOR})
list(REMOVE_ITEM block_emulator -singlestep)
set(SWV_BLOCK_EMULATOR ${block_emulator} PARENT_SCOPE)
function(swv_emulate_in_blocks target)
  set_target_properties(${target} PROPERTIES CROSSCOMPILING_EMULATOR "${SWV_BLOCK_EMULATOR}")
endfunction()

# When cross-compiling, gives a test that runs gcc, clang or binutils by name the target's tools.
function(swv_use_target_tools test)
  if(CMAKE_CROSSCOMPILING)
    set_tests_properties(${test} PROPERTIES ENVIRONMENT_MODIFICATION
                         PATH=path_list_prepend:${PROJECT_BINARY_DIR}/tests/support/tools)
  endif()
endfunction()

# If a loaded library's thread-local block happens to start 16 bytes into a page, gcc 12's leak
# check reads those bytes as the block's bounds, and crashes. This option stops it from tracking
# such blocks; it still finds leaks.
function(swv_mend_leak_check test)
  if(STACKWEAVE_SANITIZE)
    set_property(TEST ${test} APPEND PROPERTY ENVIRONMENT_MODIFICATION
                 LSAN_OPTIONS=set:intercept_tls_get_addr=0)
  endif()
endfunction()

function(target_tool name)
  list(JOIN ARGN " " command)
  file(GENERATE OUTPUT tools/${name} CONTENT "#!/bin/sh\nexec ${command} \"$@\"\n"
       FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
endfunction()

if(CMAKE_CROSSCOMPILING)
  foreach(tool gcc g++ nm objcopy objdump readelf strip)
    target_tool(${tool} ${SWV_ARCH}-linux-gnu-${tool})
  endforeach()
  find_program(CLANG clang REQUIRED)
  target_tool(clang ${CLANG} --target=${SWV_ARCH}-linux-gnu)
endif()
