foreach(flavour 1 2)
  add_library(soak_plugin${flavour} MODULE plugin.c)
  target_compile_definitions(soak_plugin${flavour} PRIVATE FLAVOUR=${flavour})
endforeach()

pkg_check_modules(python REQUIRED python3-embed)
add_executable(soak main.c python.c usage.c wild.c workers.c thrower.cpp)
target_link_libraries(soak PRIVATE toy_vm stackweave-core-static)
target_compile_definitions(soak PRIVATE SANITIZED=${sanitized}
  SCRIPT="${CMAKE_CURRENT_SOURCE_DIR}/churn.lua"
  FOLDER="${CMAKE_CURRENT_SOURCE_DIR}" PYTHON_LIBRARY="lib${python_LIBRARIES}.so"
  PLUGIN1="$<TARGET_FILE:soak_plugin1>" PLUGIN2="$<TARGET_FILE:soak_plugin2>")
add_dependencies(soak soak_plugin1 soak_plugin2)

add_test(NAME soak COMMAND soak --samples 150000)
set_tests_properties(soak PROPERTIES LABELS extra TIMEOUT 300)

# The shortest run that the soak allows must fail on a leak of 64 bytes a sample.
function(expect_leak kind resource)
  add_test(NAME soak_finds_${kind}_leak COMMAND soak --samples 40000 --leak ${kind})
  set_tests_properties(soak_finds_${kind}_leak PROPERTIES LABELS extra TIMEOUT 300
                       PASS_REGULAR_EXPRESSION "FAILED: the use of ${resource} grows")
endfunction()

if(NOT STACKWEAVE_SANITIZE)
  expect_leak(heap "allocated KiB")
  expect_leak(mapped "resident KiB")
  if(SWV_ARCH STREQUAL x86_64)
    add_run(soak_node ${CMAKE_CURRENT_SOURCE_DIR}/node extra ${PROJECT_BINARY_DIR} 4)
  endif()
endif()
