add_subdirectory(puc)
add_subdirectory(jit)

swv_test(lua_stripped SOURCES stripped.c ${PROJECT_SOURCE_DIR}/tests/support/profiles.c)
target_compile_definitions(test_lua_stripped PRIVATE C_COMPILER="${CMAKE_C_COMPILER}"
                           CORE="$<TARGET_FILE:stackweave-core>")
add_dependencies(test_lua_stripped stackweave-cli stackweave-core)

swv_test(lua_several SOURCES several.c)

function(labels_test name version label library)
  swv_test(lua_labels_${name} SOURCES labels.c LIBRARIES ${library} LABELS ${label})
  target_compile_definitions(test_lua_labels_${name} PRIVATE
                             MODULE_PATH="$<TARGET_FILE:stackweave-lua${version}>")
  add_dependencies(test_lua_labels_${name} stackweave-lua${version})
endfunction()

# tests_for_vm(NAME PACKAGE MODULE-VERSION): those that are the same for every VM.
function(tests_for_vm name package version)
  pkg_check_modules(VM_${name} QUIET IMPORTED_TARGET ${package})
  if(NOT VM_${name}_FOUND)
    return()
  endif()
  swv_test(lua_memory_${name} SOURCES memory.c LIBRARIES PkgConfig::VM_${name})
  swv_test(lua_allocations_${name} SOURCES allocations.c LIBRARIES PkgConfig::VM_${name})
  swv_test(lua_suspended_${name} SOURCES suspended.c ${PROJECT_SOURCE_DIR}/tests/weave/small_vm.c
           LIBRARIES PkgConfig::VM_${name})
  swv_test(lua_names_${name} SOURCES names.c LIBRARIES PkgConfig::VM_${name})
  swv_test(lua_identity_${name} SOURCES identity.c LIBRARIES PkgConfig::VM_${name})
  if(NOT name STREQUAL luajit)
    swv_test(lua_recall_${name} SOURCES recall.c LIBRARIES PkgConfig::VM_${name})
  endif()
  swv_test(lua_profiled_${name} SOURCES profiled.c LIBRARIES stackweave PkgConfig::VM_${name})
  if(TARGET stackweave-lua${version})
    set(test lua_profiled_${name}_by_module)
    # The module samples in the same way on every version, so only two of these run everywhere.
    if(name MATCHES "^5[123]$")
      set(label extra)
    endif()
    swv_test(${test} SOURCES profiled.c LIBRARIES PkgConfig::VM_${name} LABELS ${label})
    target_compile_definitions(test_${test} PRIVATE BY_MODULE
                               MODULE_PATH="$<TARGET_FILE:stackweave-lua${version}>")
    add_dependencies(test_${test} stackweave-lua${version})
    labels_test(${name} ${version} "" PkgConfig::VM_${name})
  endif()
endfunction()

foreach(minor 1 2 3 4)
  tests_for_vm(5${minor} lua5.${minor} 5.${minor})
endforeach()
tests_for_vm(luajit luajit 5.1)
foreach(test allocations identity labels memory names suspended)
  if(TARGET test_lua_${test}_luajit)
    set_tests_properties(lua_${test}_luajit PROPERTIES LABELS emulated)
    swv_emulate_in_blocks(test_lua_${test}_luajit)
  endif()
endforeach()

if(EXISTS ${extras}/lua-5.5.0/include/lua.h AND NOT CMAKE_CROSSCOMPILING)
  labels_test(55 5.5 extra ${extras}/lua-5.5.0/lib/liblua.so)
  target_include_directories(test_lua_labels_55 SYSTEM PRIVATE ${extras}/lua-5.5.0/include)
endif()
