cmake_minimum_required(VERSION 3.22)

file(STRINGS include/stackweave/common.h version REGEX "^#define SWV_VERSION_")
string(REGEX MATCHALL "[0-9]+" version "${version}")
list(JOIN version . version)
project(stackweave VERSION ${version} LANGUAGES C ASM
        DESCRIPTION "Native, interpreter and JIT frames in one stack")

include(CMakeDependentOption)
option(STACKWEAVE_CORE_ONLY "Build only stackweave-core, which needs nothing but libc" OFF)
option(STACKWEAVE_LIBUNWIND "Offer libunwind as a second unwinder" ON)
option(STACKWEAVE_TESTS "Build the tests and examples" OFF)
option(STACKWEAVE_BENCH "Build the benchmarks" OFF)
option(STACKWEAVE_WERROR "Treat warnings as errors" OFF)
set(STACKWEAVE_SANITIZE "" CACHE STRING "Sanitizers, as for -fsanitize=")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()

include(GNUInstallDirs)
include(cmake/Platform.cmake)
include(cmake/Targets.cmake)

foreach(folder base cfi jitreg native weave hosts sampler)
  add_subdirectory(${folder})
endforeach()
if(NOT STACKWEAVE_CORE_ONLY)
  find_package(PkgConfig REQUIRED)
  foreach(folder symbols profile bindings cli)
    add_subdirectory(${folder})
  endforeach()
endif()

if(STACKWEAVE_TESTS)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(tests)
endif()
if(STACKWEAVE_BENCH)
  add_subdirectory(bench)
endif()

include(cmake/Install.cmake)
