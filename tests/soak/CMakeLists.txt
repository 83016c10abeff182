foreach(flavour 1 2)
  add_library(soak_plugin${flavour} MODULE plugin.c)
  target_compile_definitions(soak_plugin${flavour} PRIVATE FLAVOUR=${flavour})
endforeach()

add_executable(soak main.c workers.c thrower.cpp)
target_link_libraries(soak PRIVATE toy_vm stackweave-core)
target_compile_definitions(soak PRIVATE SANITIZED=${sanitized}
  SCRIPT="${CMAKE_CURRENT_SOURCE_DIR}/churn.lua"
  PLUGIN1="$<TARGET_FILE:soak_plugin1>" PLUGIN2="$<TARGET_FILE:soak_plugin2>")
add_dependencies(soak soak_plugin1 soak_plugin2)

add_test(NAME soak COMMAND soak --seconds 30)
set_tests_properties(soak PROPERTIES LABELS extra TIMEOUT 300)
