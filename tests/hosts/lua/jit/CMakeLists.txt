pkg_check_modules(LUAJIT QUIET IMPORTED_TARGET luajit)

if(LUAJIT_FOUND AND SWV_ARCH STREQUAL x86_64)
  swv_test(luajit_builds SOURCES builds.c LIBRARIES calibrator)
  target_compile_definitions(test_luajit_builds PRIVATE LUAJIT_LIBRARY="${LUAJIT_LINK_LIBRARIES}")

  swv_test(luajit_stacks SOURCES stacks.c loads.c LIBRARIES PkgConfig::LUAJIT)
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

if(SWV_ARCH STREQUAL x86_64)
  add_driver(test_luajit_record record.c)
  function(test_program name label luajit)
    add_run(luajit_record_${name} test_luajit_record "${label}" ${luajit})
  endfunction()
  test_program(debian "" /usr/bin/luajit)
  test_program(openresty extra ${extras}/luajit2/usr/bin/luajit)
  test_program(current extra ${extras}/luajit-current/bin/luajit)
  add_run(luajit_record_sysbench test_luajit_record extra sysbench)
endif()
