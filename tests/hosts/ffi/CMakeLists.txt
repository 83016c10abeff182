pkg_check_modules(FFI_TEST REQUIRED IMPORTED_TARGET libffi lua5.4)

foreach(name weave steps)
  swv_test(ffi_${name} SOURCES ${name}.c LIBRARIES PkgConfig::FFI_TEST LABELS emulated)
  swv_emulate_in_blocks(test_ffi_${name})
endforeach()
