add_library(python_observer MODULE observer.c)
target_link_libraries(python_observer PRIVATE stackweave-static)

# Its functions must end in jumps, and have cold parts, in every configuration.
add_library(python_extension MODULE extension.c)
set_target_properties(python_extension PROPERTIES PREFIX "" OUTPUT_NAME extension.abi3)
target_include_directories(python_extension SYSTEM PRIVATE ${python_INCLUDE_DIRS})
target_compile_options(python_extension PRIVATE -O2 -fno-sanitize=all)
target_link_options(python_extension PRIVATE -s -fno-sanitize=all)

python_test(python_edges SOURCES edges.c LABELS emulated TIMEOUT 900)
python_test(python_edges_extras SOURCES edges.c LABELS extra TIMEOUT 900)
swv_emulate_in_blocks(test_python_edges)
foreach(test python_edges python_edges_extras)
  add_dependencies(test_${test} python_observer python_extension python_embedder stackweave-cli
                   stackweave-agent)
endforeach()

swv_test(python_damaged SOURCES damaged.c LIBRARIES stackweave-static)
add_dependencies(test_python_damaged python_extension)
