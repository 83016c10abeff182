pkg_check_modules(LUAJIT QUIET IMPORTED_TARGET luajit)
set(extras ${PROJECT_SOURCE_DIR}/build/extras)

if(LUAJIT_FOUND AND SWV_ARCH STREQUAL x86_64)
  swv_test(luajit_stacks SOURCES stacks.c loads.c LIBRARIES PkgConfig::LUAJIT)
  target_compile_definitions(test_luajit_stacks PRIVATE
                             LOADS_PATH="${CMAKE_CURRENT_SOURCE_DIR}/loads.lua")

  # The same program on another build of the library.
  function(test_other_luajit name folder)
    add_test(NAME luajit_stacks_${name} COMMAND test_luajit_stacks ${folder})
    set_tests_properties(luajit_stacks_${name} PROPERTIES LABELS extra TIMEOUT 300
                         SKIP_RETURN_CODE 77 ENVIRONMENT LD_LIBRARY_PATH=${folder})
  endfunction()
  test_other_luajit(openresty ${extras}/luajit2/usr/lib/x86_64-linux-gnu)
  test_other_luajit(current ${extras}/luajit-current/lib)
endif()
