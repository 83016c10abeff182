pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
enable_language(CXX)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/lib)

set(sanitized 0)
if(STACKWEAVE_SANITIZE)
  set(sanitized 1)
endif()

add_subdirectory(support)

# swv_test(NAME SOURCES FILE... [LIBRARIES TARGET...] [LABELS LABEL...] [TIMEOUT SECONDS])
# A cmocka program. It links the static core unless LIBRARIES names another library of ours.
# docs/contributing.md explains the labels: extra, timed and emulated.
function(swv_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" TIMEOUT "SOURCES;LIBRARIES;LABELS")
  if(NOT arg_LIBRARIES MATCHES stackweave)
    list(APPEND arg_LIBRARIES stackweave-core-static)
  endif()
  if(NOT arg_TIMEOUT)
    set(arg_TIMEOUT 300)
  endif()
  add_executable(test_${name} ${arg_SOURCES})
  target_link_libraries(test_${name} PRIVATE swv_test_support ${arg_LIBRARIES} PkgConfig::CMOCKA)
  add_test(NAME ${name} COMMAND test_${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT ${arg_TIMEOUT} LABELS "${arg_LABELS}")
  if(timed IN_LIST arg_LABELS)
    set_tests_properties(${name} PROPERTIES RUN_SERIAL ON)
  endif()
  swv_mend_leak_check(${name})
endfunction()

# add_run(NAME PROGRAM LABEL ARGUMENT...) runs a test program with arguments. LABEL may be "".
function(add_run name program label)
  add_test(NAME ${name} COMMAND ${program} ${ARGN})
  set_tests_properties(${name} PROPERTIES LABELS "${label}" TIMEOUT 900 SKIP_RETURN_CODE 77)
  swv_mend_leak_check(${name})
endfunction()

function(add_driver name source)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE swv_test_support PkgConfig::CMOCKA)
endfunction()

set(extras ${PROJECT_SOURCE_DIR}/build/extras)

foreach(folder base native cfi jitreg weave hosts runtime symbols profile bindings cli compat
        scripts soak emulated)
  add_subdirectory(${folder})
endforeach()
