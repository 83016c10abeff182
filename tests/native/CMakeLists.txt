pkg_check_modules(LIBDW REQUIRED IMPORTED_TARGET libdw libelf)

foreach(size 24 88)
  foreach(id sha1 none)
    add_library(plugin-${size}-${id} MODULE plugin.c)
    target_compile_definitions(plugin-${size}-${id} PRIVATE FRAME_SIZE=${size})
    target_compile_options(plugin-${size}-${id} PRIVATE -O2 -fno-sanitize=all)
    target_link_options(plugin-${size}-${id} PRIVATE LINKER:--build-id=${id})
    list(APPEND helpers plugin-${size}-${id})
  endforeach()
endforeach()

if(NOT STACKWEAVE_SANITIZE)
  foreach(kind static static-pie no-pie)
    add_executable(standalone-${kind} standalone.c)
    target_link_libraries(standalone-${kind} PRIVATE stackweave-core-static)
    target_link_options(standalone-${kind} PRIVATE -${kind} LINKER:--fatal-warnings)
    list(APPEND helpers standalone-${kind})
  endforeach()
endif()

swv_test(native_contexts SOURCES test_contexts.c LABELS emulated)
swv_test(native_costs SOURCES test_costs.c LABELS emulated)
swv_test(native_own_stack SOURCES test_own_stack.c LABELS emulated)
swv_test(native_storms SOURCES test_storms.c thrower.cpp LABELS emulated)
swv_test(native_interrupts SOURCES test_interrupts.c thrower.cpp LABELS emulated)
swv_test(native_cfi_rows SOURCES test_cfi_rows.c LIBRARIES PkgConfig::LIBDW LABELS emulated)
if(CMAKE_CROSSCOMPILING_EMULATOR)
  # It takes no signal, and is many times faster without.
  list(REMOVE_ITEM CMAKE_CROSSCOMPILING_EMULATOR -singlestep)
  set_target_properties(test_native_cfi_rows PROPERTIES
                        CROSSCOMPILING_EMULATOR "${CMAKE_CROSSCOMPILING_EMULATOR}")
endif()
foreach(test contexts costs storms)
  add_dependencies(test_native_${test} ${helpers})
endforeach()

if(NOT SWV_ARCH STREQUAL x86_64)
  return()
endif()

set(flags-O0 -O0)
set(flags-O2 -O2 -fomit-frame-pointer)
set(flags-fp -O2 -fno-omit-frame-pointer)
foreach(compiler gcc clang)
  foreach(build O0 O2 fp)
    set(subject ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/subject-${compiler}-${build}.so)
    add_custom_command(OUTPUT ${subject} DEPENDS subject.c
      COMMAND ${compiler} ${flags-${build}} -shared -fPIC -Wl,-z,lazy -o ${subject}
              ${CMAKE_CURRENT_SOURCE_DIR}/subject.c)
    list(APPEND subjects ${subject})
  endforeach()
endforeach()
swv_test(native_every_instruction SOURCES test_every_instruction.c thrower.cpp ${subjects})
swv_test(native_odd_code SOURCES test_odd_code.c odd_code.S)

add_test(NAME native_fuzz COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/fuzz_eh_frame.sh
         ${PROJECT_SOURCE_DIR} ${SWV_ARCH} 200000 ${subjects})
set_tests_properties(native_fuzz PROPERTIES LABELS extra)
