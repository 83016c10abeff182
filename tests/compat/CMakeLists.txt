pkg_check_modules(COMPAT_LUA REQUIRED IMPORTED_TARGET lua5.4)

# The test builds its own program, with no option of this build, so one configuration is enough.
if(NOT STACKWEAVE_SANITIZE AND NOT CMAKE_CROSSCOMPILING)
  swv_test(compat_1_0 SOURCES release_1_0.c ../support/profiles.c LIBRARIES crash_scenes
           LABELS extra)
  add_dependencies(test_compat_1_0 faulting_host)
  add_executable(two_samplers two_samplers.c)
  target_link_libraries(two_samplers PRIVATE stackweave-core-static)
  add_executable(new_host new_host.c)
  target_link_libraries(new_host PRIVATE stackweave-core-static PkgConfig::COMPAT_LUA)
  add_dependencies(test_compat_1_0 two_samplers new_host)
endif()

# The same source must compile against today's headers too.
add_library(compat_program OBJECT program.c)
target_link_libraries(compat_program PRIVATE PkgConfig::COMPAT_LUA)
