swv_test(native_chains SOURCES test_chains.c chains.S tally.c)

if(NOT STACKWEAVE_ZYDIS)
  return()
endif()

foreach(compiler gcc clang)
  set(subject ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/shapes-${compiler}.so)
  add_custom_command(OUTPUT ${subject} DEPENDS shapes.c
    COMMAND ${compiler} -O2 -fomit-frame-pointer -fstack-clash-protection ${flags-bare} -shared -fPIC
            -o ${subject} ${CMAKE_CURRENT_SOURCE_DIR}/shapes.c)
  list(APPEND shapes ${subject})
endforeach()
swv_test(native_derive SOURCES test_derive.c patterns.c tally.c ${shapes})
swv_test(native_derive_rules SOURCES test_rules.c strays.S)

add_library(tally MODULE tally.c)
target_link_libraries(tally PRIVATE stackweave-core-static)
swv_test(native_runtimes SOURCES test_runtimes.c LABELS extra)
add_dependencies(test_native_runtimes tally stackweave-cli stackweave-agent)
