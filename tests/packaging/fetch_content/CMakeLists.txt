cmake_minimum_required(VERSION 3.22)
project(consumer C)

function(describe_settings out)
  foreach(name BUILD_TYPE C_FLAGS C_STANDARD EXPORT_COMPILE_COMMANDS INSTALL_LIBDIR PROJECT_VERSION
          POSITION_INDEPENDENT_CODE RUNTIME_OUTPUT_DIRECTORY CXX_COMPILER)
    string(APPEND text "${name}=${CMAKE_${name}} ")
  endforeach()
  set(${out} "${text}" PARENT_SCOPE)
endfunction()

describe_settings(before)
include(FetchContent)
FetchContent_Declare(stackweave GIT_REPOSITORY ${URL} GIT_TAG main)
FetchContent_MakeAvailable(stackweave)
describe_settings(after)
if(NOT before STREQUAL after)
  message(FATAL_ERROR "stackweave changed our settings from\n${before}\nto\n${after}")
endif()

include(../consumers.cmake)

add_library(untouched OBJECT untouched.c)
target_link_libraries(untouched PRIVATE stackweave::${LIBRARY})
