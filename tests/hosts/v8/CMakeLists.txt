# for_each_node(NAME PROGRAM ARGUMENT...) runs a test program with the path of a node as its first
# argument: once for the one on PATH, and as `extra` for each that scripts/extras/node installs.
function(for_each_node name program)
  add_run(${name} ${program} "" node ${ARGN})
  foreach(version 18 20 22 24 25 26)
    add_run(${name}_${version} ${program} extra ${extras}/node-${version}/bin/node ${ARGN})
  endforeach()
endfunction()

swv_test(v8_methods SOURCES methods.c LIBRARIES stackweave-static)
add_driver(test_v8_names names.c)
target_link_libraries(test_v8_names PRIVATE stackweave-core-static)
for_each_node(v8_names test_v8_names)
if(NOT STACKWEAVE_SANITIZE)
  add_library(v8_capturer MODULE capturer.c)
  target_link_libraries(v8_capturer PRIVATE stackweave-core-static)
  set_target_properties(v8_capturer PROPERTIES PREFIX "" SUFFIX .node)
endif()

# Addons. A sanitized one cannot be loaded into a stock node.
if(NOT STACKWEAVE_SANITIZE)
  add_library(v8_callers MODULE callers.c)
  add_library(v8_stepper MODULE stepper.c shadow.c ${PROJECT_SOURCE_DIR}/tests/support/step.c)
  target_link_libraries(v8_stepper PRIVATE stackweave-core-static)
  set_target_properties(v8_callers v8_stepper PROPERTIES PREFIX "" SUFFIX .node)
endif()

add_driver(test_v8_walk walk.c)
target_sources(test_v8_walk PRIVATE ${PROJECT_SOURCE_DIR}/tests/support/profiles.c
                                    ${PROJECT_SOURCE_DIR}/hosts/v8/builtin_names.c)
for_each_node(v8_walk test_v8_walk quick)
for_each_node(v8_steps test_v8_walk steps)
add_run(v8_walk_variants test_v8_walk extra node variants)
