pkg_check_modules(python REQUIRED python3-embed)
list(JOIN SWV_BLOCK_EMULATOR " " block_emulator)

# python_test(NAME ARGUMENT...) is swv_test for a program that includes interpreters.h.
function(python_test name)
  swv_test(${name} ${ARGN})
  target_compile_definitions(test_${name} PRIVATE SYSROOT="${CMAKE_SYSROOT}"
                             BLOCK_EMULATOR="${block_emulator}"
                             DEBIAN_LIBRARY="lib${python_LIBRARIES}.so")
  if(extra IN_LIST ARGN)
    target_compile_definitions(test_${name} PRIVATE EXTRAS)
  endif()
endfunction()

set(opaque ${PROJECT_SOURCE_DIR}/tests/hosts/lua/puc/opaque.c)
set_source_files_properties(${opaque} PROPERTIES COMPILE_OPTIONS
  "-g0;-fno-asynchronous-unwind-tables;-fno-unwind-tables;-fomit-frame-pointer;-fno-sanitize=all")
add_library(python_probe MODULE probe.c ${opaque} ${PROJECT_SOURCE_DIR}/base/util.c
            ${PROJECT_SOURCE_DIR}/tests/support/step.c)
target_link_libraries(python_probe PRIVATE stackweave::core)
add_executable(python_embedder embedder.c)

python_test(python_interpreters SOURCES interpreters.c LABELS emulated TIMEOUT 900)
python_test(python_extras SOURCES interpreters.c LABELS extra TIMEOUT 900)
swv_emulate_in_blocks(test_python_interpreters)
add_dependencies(test_python_interpreters python_probe python_embedder)
add_dependencies(test_python_extras python_probe python_embedder)

python_test(python_recorded SOURCES recorded.c)
python_test(python_recorded_extras SOURCES recorded.c LABELS extra)
foreach(test python_recorded python_recorded_extras)
  add_dependencies(test_${test} python_embedder stackweave-cli stackweave-agent)
endforeach()

python_test(python_definitions SOURCES definitions.c LIBRARIES stackweave-static)

add_subdirectory(edges)
