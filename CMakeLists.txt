cmake_minimum_required(VERSION 3.22)

file(STRINGS include/stackweave/common.h version REGEX "^#define SWV_VERSION_")
string(REGEX MATCHALL "[0-9]+" version "${version}")
list(JOIN version . version)
set(outer_version "${CMAKE_PROJECT_VERSION}")
project(stackweave VERSION ${version} LANGUAGES C ASM
        DESCRIPTION "Native, interpreter and JIT frames in one stack")

include(cmake/Platform.cmake)
# LLVM's library has a header of the same name, without this macro.
check_symbol_exists(UNW_VERSION_MAJOR libunwind.h SWV_HAVE_LIBUNWIND)

option(STACKWEAVE_CORE_ONLY "Build only stackweave-core, which needs nothing but libc" OFF)
option(STACKWEAVE_LIBUNWIND "Offer libunwind as a second unwinder" ${SWV_HAVE_LIBUNWIND})
option(STACKWEAVE_INSTALL "Build and install all that ships, not only the libraries that are linked"
       ${PROJECT_IS_TOP_LEVEL})
option(STACKWEAVE_TESTS "Build the tests and examples" OFF)
option(STACKWEAVE_BENCH "Build the benchmarks" OFF)
option(STACKWEAVE_WERROR "Treat warnings as errors" OFF)
set(STACKWEAVE_SANITIZE "" CACHE STRING "Sanitizers, as for -fsanitize=")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()

if(NOT PROJECT_IS_TOP_LEVEL)
  include(cmake/Subproject.cmake)
endif()
if(STACKWEAVE_INSTALL OR PROJECT_IS_TOP_LEVEL)
  include(GNUInstallDirs)
endif()

if(NOT STACKWEAVE_CORE_ONLY)
  include(cmake/Dependencies.cmake)
  if(missing AND PROJECT_IS_TOP_LEVEL)
    message(FATAL_ERROR "stackweave needs these, with their development files: ${missing}. "
                        "The core alone needs none of them: -DSTACKWEAVE_CORE_ONLY=ON.")
  elseif(missing)
    message(STATUS "stackweave: only the core is offered; stackweave::stackweave needs ${missing}")
    set(STACKWEAVE_CORE_ONLY ON)
  endif()
endif()

include(cmake/Targets.cmake)

foreach(folder base cfi jitreg native weave hosts sampler)
  add_subdirectory(${folder})
endforeach()
if(NOT STACKWEAVE_CORE_ONLY)
  add_subdirectory(symbols)
  add_subdirectory(profile)
  if(STACKWEAVE_INSTALL OR PROJECT_IS_TOP_LEVEL)
    add_subdirectory(bindings)
    add_subdirectory(cli)
  endif()
endif()

if(STACKWEAVE_TESTS)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(tests)
endif()
if(STACKWEAVE_BENCH)
  add_subdirectory(bench)
endif()

if(STACKWEAVE_INSTALL)
  include(cmake/Install.cmake)
  if(PROJECT_IS_TOP_LEVEL)
    include(cmake/Package.cmake)
  endif()
endif()
