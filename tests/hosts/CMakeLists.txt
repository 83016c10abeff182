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
