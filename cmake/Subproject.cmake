# Inside another project: changes none of its settings, and builds only what it links.

# project() gives our version to an outer project that has none.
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

# The build type is not ours to choose, but having none should not make every walk slow.
add_compile_options($<$<CONFIG:>:-O2>)
# Our files reuse the names of static functions.
set(CMAKE_UNITY_BUILD OFF)
# Inlining across files would blur where a walk begins, and hide C functions from our assembly.
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)
