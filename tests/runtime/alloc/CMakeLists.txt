add_executable(alloc_host host.c operators.cpp)
target_compile_features(alloc_host PRIVATE cxx_std_17)
add_executable(alloc_embedder embedder.c)
foreach(host alloc_host alloc_embedder)
  # A sanitizer would bring a malloc of its own.
  target_compile_options(${host} PRIVATE -fno-sanitize=all)
  target_link_options(${host} PRIVATE -fno-sanitize=all)
endforeach()

swv_test(alloc_native SOURCES native.c ../../support/profiles.c)
target_compile_definitions(test_alloc_native PRIVATE C_COMPILER="${CMAKE_C_COMPILER}")
add_dependencies(test_alloc_native alloc_host stackweave-cli)

swv_test(alloc_vms SOURCES vms.c ../../support/profiles.c LABELS extra)
add_dependencies(test_alloc_vms alloc_embedder stackweave-cli)
