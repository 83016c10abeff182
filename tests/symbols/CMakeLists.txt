# These tests compile small libraries as they run, and load them.
function(symbols_test name)
  swv_test(symbols_${name} SOURCES ${name}.c fixture.c offline.c LIBRARIES stackweave-static ${ARGN})
  set_target_properties(test_symbols_${name} PROPERTIES ENABLE_EXPORTS ON)
endfunction()

foreach(name api branches chains demangling digests files inlined_names jit_images lua_files lua_names merged
        names order origin short_runs tail_calls)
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

# Each architecture's decoder is plain byte handling, so both are tested everywhere.
foreach(arch x86_64 aarch64)
  add_library(branch_${arch} OBJECT ${PROJECT_SOURCE_DIR}/symbols/${arch}/branch.c)
  foreach(name branch_decode branch_find stub_decode slot_kind entry_cfa_offset)
    target_compile_definitions(branch_${arch} PRIVATE swvi_${name}=${arch}_${name})
  endforeach()
  target_link_libraries(test_symbols_branches PRIVATE branch_${arch})
endforeach()

foreach(name branches lua_names names order tail_calls)
  set_tests_properties(symbols_${name} PROPERTIES LABELS emulated)
  swv_emulate_in_blocks(test_symbols_${name})
  swv_use_target_tools(symbols_${name})
endforeach()
