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
