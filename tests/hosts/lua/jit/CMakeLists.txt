pkg_check_modules(LUAJIT QUIET IMPORTED_TARGET luajit)

if(LUAJIT_FOUND)
  swv_test(luajit_builds SOURCES builds.c LIBRARIES calibrator)
  target_compile_definitions(test_luajit_builds PRIVATE LUAJIT_LIBRARY="${LUAJIT_LINK_LIBRARIES}")

  swv_test(luajit_stacks SOURCES stacks.c loads.c LIBRARIES PkgConfig::LUAJIT TIMEOUT 900)
  target_compile_definitions(test_luajit_stacks PRIVATE
                             LOADS_PATH="${CMAKE_CURRENT_SOURCE_DIR}/loads.lua")

  swv_test(luajit_lines SOURCES lines.c family.c LIBRARIES PkgConfig::LUAJIT)
  target_compile_definitions(test_luajit_lines PRIVATE
                             FAMILY_PATH="${CMAKE_CURRENT_SOURCE_DIR}/family.lua")

  swv_test(luajit_recall SOURCES recall.c family.c loads.c LIBRARIES PkgConfig::LUAJIT)
  target_compile_definitions(test_luajit_recall PRIVATE
                             FAMILY_PATH="${CMAKE_CURRENT_SOURCE_DIR}/family.lua"
                             LOADS_PATH="${CMAKE_CURRENT_SOURCE_DIR}/loads.lua")

  find_library(LUAJIT_ARCHIVE libluajit-5.1.a)
  if(LUAJIT_ARCHIVE)
    swv_test(luajit_hidden SOURCES hidden.c LIBRARIES ${LUAJIT_ARCHIVE} m)
    target_include_directories(test_luajit_hidden PRIVATE ${LUAJIT_INCLUDE_DIRS})
    target_link_options(test_luajit_hidden PRIVATE -s)
  endif()

  # Single steps come from breakpoints, so they need no signal inside a block.
  foreach(test builds hidden lines recall stacks)
    if(TARGET test_luajit_${test})
      set_tests_properties(luajit_${test} PROPERTIES LABELS emulated)
      swv_emulate_in_blocks(test_luajit_${test})
    endif()
  endforeach()
endif()

if(LUAJIT_FOUND AND SWV_ARCH STREQUAL x86_64)
  function(test_other_library name folder)
    foreach(test luajit_stacks luajit_lines luajit_recall)
      add_run(${test}_${name} test_${test} extra ${folder})
      set_tests_properties(${test}_${name} PROPERTIES ENVIRONMENT LD_LIBRARY_PATH=${folder})
    endforeach()
  endfunction()
  test_other_library(openresty ${extras}/luajit2/usr/lib/x86_64-linux-gnu)
  test_other_library(current ${extras}/luajit-current/lib)
  include(narrow.cmake)
endif()

add_driver(test_luajit_record record.c)
function(test_program name label luajit)
  add_run(luajit_record_${name} test_luajit_record "${label}" ${luajit})
endfunction()

if(CMAKE_CROSSCOMPILING_EMULATOR)
  # With no first line that names an interpreter, the script is not taken for a foreign program.
  list(JOIN CMAKE_CROSSCOMPILING_EMULATOR " " emulator)
  file(GENERATE OUTPUT luajit CONTENT "exec ${emulator} ${CMAKE_SYSROOT}/usr/bin/luajit \"$@\"\n"
       FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
  test_program(debian emulated ${CMAKE_CURRENT_BINARY_DIR}/luajit)
  swv_emulate_in_blocks(test_luajit_record)
else()
  test_program(debian "" /usr/bin/luajit)
endif()

if(SWV_ARCH STREQUAL x86_64)
  test_program(openresty extra ${extras}/luajit2/usr/bin/luajit)
  test_program(current extra ${extras}/luajit-current/bin/luajit)
  add_run(luajit_record_sysbench test_luajit_record extra sysbench)
endif()
