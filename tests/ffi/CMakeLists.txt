pkg_check_modules(FFI_TEST REQUIRED IMPORTED_TARGET libffi lua5.4)

swv_test(ffi_weave SOURCES weave.c LIBRARIES PkgConfig::FFI_TEST)
if(SWV_ARCH STREQUAL x86_64)
  swv_test(ffi_steps SOURCES steps.c LIBRARIES PkgConfig::FFI_TEST)
endif()
