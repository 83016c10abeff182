# For a build inside another project: changes none of that project's settings, and builds only the
# targets that it links.

# Our project() call gave our version to an outer project that has none. This takes it back.
if(NOT outer_version)
  foreach(part "" _MAJOR _MINOR _PATCH _TWEAK)
    unset(CMAKE_PROJECT_VERSION${part} CACHE)
  endforeach()
endif()

if(NOT STACKWEAVE_INSTALL)
  set_property(DIRECTORY PROPERTY EXCLUDE_FROM_ALL ON)
  # GNUInstallDirs would put these in the cache, and so move the outer project's files.
  set(CMAKE_INSTALL_BINDIR bin)
  set(CMAKE_INSTALL_LIBDIR lib)
  set(CMAKE_INSTALL_INCLUDEDIR include)
endif()

# The outer project chooses the build type. If it chooses none, stackweave is still optimised.
add_compile_options($<$<CONFIG:>:-O2>)
# Static functions in different files of ours have equal names, which would clash in a unity build.
set(CMAKE_UNITY_BUILD OFF)
# Inlining across files would blur where a walk begins, and hide C functions from our assembly.
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)
