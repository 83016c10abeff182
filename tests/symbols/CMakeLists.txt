# These tests compile small libraries as they run, and load them.
function(symbols_test name)
  swv_test(symbols_${name} SOURCES ${name}.c fixture.c offline.c LIBRARIES stackweave-static ${ARGN})
  set_target_properties(test_symbols_${name} PROPERTIES ENABLE_EXPORTS ON)
endfunction()

foreach(name api branches chains demangling digests files inlined_names jit_images lua_files lua_names merged
        names objects order origin short_runs tail_calls)
  symbols_test(${name})
endforeach()
add_dependencies(test_symbols_demangling stackweave-cli stackweave-agent)
target_link_options(test_symbols_lua_files PRIVATE LINKER:--wrap=stat)
add_dependencies(test_symbols_lua_files stackweave-cli stackweave-agent)
add_dependencies(test_symbols_short_runs stackweave-cli stackweave-agent)
symbols_test(kept)
swv_test(symbols_jit_files SOURCES jit_files.c LIBRARIES stackweave-static)
symbols_test(frugality swv_full_deps)
target_link_options(test_symbols_frugality PRIVATE LINKER:--wrap=libdeflate_zlib_decompress)
symbols_test(reference LABELS extra)

# The verifier, which this test needs, is for x86-64; and a sanitizer would hide the heap's size.
find_program(LLVM_CONFIG llvm-config)
if(LLVM_CONFIG AND SWV_ARCH STREQUAL x86_64 AND NOT STACKWEAVE_SANITIZE)
  execute_process(COMMAND ${LLVM_CONFIG} --prefix OUTPUT_VARIABLE llvm
                  OUTPUT_STRIP_TRAILING_WHITESPACE)
  if(EXISTS ${llvm}/include/llvm-c/LLJIT.h)
    symbols_test(llvm_jit ${llvm}/lib/libLLVM.so LABELS extra)
    target_include_directories(test_symbols_llvm_jit SYSTEM PRIVATE ${llvm}/include)
    target_compile_definitions(test_symbols_llvm_jit PRIVATE LLVM_BIN="${llvm}/bin")
  endif()
endif()

# Each architecture's decoder is plain byte handling, so both are tested everywhere.
foreach(arch x86_64 aarch64)
  add_library(branch_${arch} OBJECT ${PROJECT_SOURCE_DIR}/symbols/${arch}/branch.c)
  foreach(name branch_decode branch_find stub_decode slot_kind entry_cfa_offset)
    target_compile_definitions(branch_${arch} PRIVATE swvi_${name}=${arch}_${name})
  endforeach()
  target_link_libraries(test_symbols_branches PRIVATE branch_${arch})
endforeach()

foreach(name branches lua_names names objects order tail_calls)
  set_tests_properties(symbols_${name} PROPERTIES LABELS emulated)
  swv_emulate_in_blocks(test_symbols_${name})
  swv_use_target_tools(symbols_${name})
endforeach()
