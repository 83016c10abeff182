swv_test(weave_capture SOURCES test_capture.c LIBRARIES stackweave-core LABELS emulated)
if(SWV_ARCH STREQUAL aarch64)
  # libunwind 1.6 stops at a signed return address.
  target_compile_options(test_weave_capture PRIVATE -mbranch-protection=none)
endif()

swv_test(weave_copies SOURCES test_copies.c LABELS emulated)
foreach(copy 1 2)
  add_library(core-copy-${copy} MODULE copy.c)
  target_link_libraries(core-copy-${copy} PRIVATE stackweave-core-static)
  add_dependencies(test_weave_copies core-copy-${copy})
endforeach()

swv_test(weave_definitions SOURCES test_definitions.c LIBRARIES stackweave-core LABELS emulated)

swv_test(weave_ends SOURCES test_ends.c LIBRARIES stackweave-core LABELS emulated)
swv_emulate_in_blocks(test_weave_ends)

swv_test(weave_recall SOURCES test_recall.c LIBRARIES stackweave-core LABELS emulated)
swv_emulate_in_blocks(test_weave_recall)
swv_test(weave_keep SOURCES test_keep.c LABELS emulated)
swv_test(weave_vouch SOURCES test_vouch.c LIBRARIES stackweave-core LABELS emulated)

foreach(name recursive_vm fiber_vm)
  swv_test(weave_${name} SOURCES test_${name}.c small_vm.c LABELS emulated)
endforeach()
swv_test(weave_suspended SOURCES test_suspended.c small_vm.c LIBRARIES stackweave-static
         LABELS emulated)
swv_emulate_in_blocks(test_weave_suspended)

swv_test(weave_wire_frame SOURCES test_wire_frame.c LABELS emulated)

swv_test(weave_table_sizes SOURCES test_table_sizes.c LABELS emulated)
add_dependencies(test_weave_table_sizes core-copy-1)
target_link_options(core-copy-1 PRIVATE LINKER:--undefined=swv_capture) # takes in entry.S

if(SWV_ARCH STREQUAL x86_64)
  swv_test(weave_verify SOURCES verify/x86_64/verify.c)
  swv_test(weave_interpreter SOURCES x86_64/interpreter.c)
  swv_test(weave_answers SOURCES x86_64/answers.c)
  swv_test(weave_keys SOURCES x86_64/keys.c)
endif()
