# For tests that calibrate a file in another process, as the command does.
add_library(calibrator OBJECT ${PROJECT_SOURCE_DIR}/cli/calibrator.c)

swv_test(hosts_interface SOURCES interface.c LIBRARIES calibrator LABELS emulated)
foreach(version 7 8)
  add_library(paper_vm_${version} MODULE paper_vm.c)
  target_compile_definitions(paper_vm_${version} PRIVATE VERSION=${version})
  add_dependencies(test_hosts_interface paper_vm_${version})
endforeach()

add_subdirectory(ffi)
add_subdirectory(lua)
add_subdirectory(python)
if(SWV_ARCH STREQUAL x86_64)
  add_subdirectory(v8)
endif()

swv_test(hosts_list SOURCES list.c LIBRARIES -l:liblua5.4.a m)
set_target_properties(test_hosts_list PROPERTIES ENABLE_EXPORTS ON)
target_link_options(test_hosts_list PRIVATE LINKER:-u,luaL_openlibs)
