swv_test(weave_capture SOURCES test_capture.c LIBRARIES stackweave-core)

swv_test(weave_copies SOURCES test_copies.c)
foreach(copy 1 2)
  add_library(core-copy-${copy} MODULE copy.c)
  target_link_libraries(core-copy-${copy} PRIVATE stackweave-core-static)
  add_dependencies(test_weave_copies core-copy-${copy})
endforeach()
