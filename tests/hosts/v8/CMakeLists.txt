# for_each_node(NAME PROGRAM ARGUMENT...) runs a test program with the path of a node as its first
# argument: once for the one on PATH, and as `extra` for each that scripts/extras/node installs.
function(for_each_node name program)
  add_run(${name} ${program} "" node ${ARGN})
  foreach(version 18 20 22 24 25 26)
    add_run(${name}_${version} ${program} extra ${extras}/node-${version}/bin/node ${ARGN})
  endforeach()
endfunction()
