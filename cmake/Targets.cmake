# Compiler settings and the libraries. Each folder adds its sources with swv_sources().
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
endif()

# The build tree is laid out as an installed one, so files find each other the same way in both.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_BINDIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_LIBDIR})
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_LIBDIR})

add_compile_definitions(_GNU_SOURCE SWV_ARCH=${SWV_ARCH})
include_directories(${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
add_compile_options(-Wall -Wextra -Wshadow -Wundef -Wvla -Wformat=2 -fasynchronous-unwind-tables
                    "$<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes;-Wmissing-prototypes>")
if(STACKWEAVE_WERROR)
  add_compile_options(-Werror)
endif()
if(STACKWEAVE_SANITIZE)
  add_compile_options(-fsanitize=${STACKWEAVE_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${STACKWEAVE_SANITIZE})
endif()

# For everything that holds a copy of the core. -z now, because lazy binding is not signal-safe.
# -z nodelete, because handlers and other copies may point into the object until the process ends.
set(SWV_COPY_LINK_OPTIONS LINKER:-z,now LINKER:-z,nodelete)

# For a shared object that holds the core. GDB 15 takes only a global __jit_debug_descriptor. An
# export would capture other JITs' references to their own, so only the static symbol table changes.
function(swv_show_to_gdb target)
  add_custom_command(TARGET ${target} POST_BUILD VERBATIM COMMAND ${CMAKE_OBJCOPY}
                     --globalize-symbol=__jit_debug_descriptor $<TARGET_FILE:${target}>)
endfunction()

function(swv_object_library name)
  add_library(${name} OBJECT)
  set_target_properties(${name} PROPERTIES C_VISIBILITY_PRESET hidden)
  # -fno-plt keeps the lazy binder off the signal path of a host that links us statically.
  target_compile_options(${name} PRIVATE -fno-plt)
  # A capture must fit in 5 KiB of stack, and aarch64 has many registers to save. gcc would fill
  # them with the addresses of the functions that a loop calls.
  if(SWV_ARCH STREQUAL aarch64 AND name STREQUAL swv_signal)
    target_compile_options(${name} PRIVATE -fomit-frame-pointer
                           $<$<C_COMPILER_ID:GNU>:-fno-move-loop-invariants>)
  endif()
endfunction()

# swv_sources(GROUP FILE...), where GROUP is one of:
#   signal  core code that runs in handlers: scripts/check-signal-safety checks what it calls
#   core    the rest of the core, which needs libc alone
#   full    code of the stackweave library; cmake/Dependencies.cmake finds what it links
function(swv_sources group)
  if(NOT (group STREQUAL full AND STACKWEAVE_CORE_ONLY))
    target_sources(swv_${group} PRIVATE ${ARGN})
  endif()
endfunction()

# For whatever links the core. Only gcc can mark a call as not lazy, so a first call from a handler
# needs -z now. A plain -static link leaves out the index of unwind data unless it is asked for.
set(SWV_CONSUMER_LINK_OPTIONS -Wl,-z,now -Wl,--eh-frame-hdr)

# Makes NAME and NAME-static from object libraries. Other projects know them as stackweave::ALIAS
# and stackweave::ALIAS-static.
function(swv_library name alias)
  add_library(${name} SHARED)
  add_library(${name}-static STATIC)
  foreach(target ${name} ${name}-static)
    foreach(objects ${ARGN})
      target_sources(${target} PRIVATE $<TARGET_OBJECTS:${objects}>)
    endforeach()
    target_include_directories(${target} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                               $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
    set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} LINKER_LANGUAGE C)
  endforeach()
  foreach(kind "" -static)
    set_target_properties(${name}${kind} PROPERTIES EXPORT_NAME ${alias}${kind})
    add_library(stackweave::${alias}${kind} ALIAS ${name}${kind})
  endforeach()
  set(map ${PROJECT_SOURCE_DIR}/cmake/exports.map)
  set_target_properties(${name} PROPERTIES VERSION ${PROJECT_VERSION}
                        SOVERSION ${PROJECT_VERSION_MAJOR} INSTALL_RPATH $ORIGIN LINK_DEPENDS ${map})
  target_link_options(${name} PRIVATE ${SWV_COPY_LINK_OPTIONS} LINKER:--version-script=${map})
endfunction()

swv_object_library(swv_signal)
swv_object_library(swv_core)
swv_library(stackweave-core core swv_signal swv_core)
swv_show_to_gdb(stackweave-core)
# Hosts call swv_walk_read and its kin hundreds of times in a capture, so those calls are direct.
target_link_options(stackweave-core PRIVATE LINKER:-Bsymbolic-functions)
target_link_options(stackweave-core INTERFACE ${SWV_CONSUMER_LINK_OPTIONS})
target_link_options(stackweave-core-static INTERFACE ${SWV_CONSUMER_LINK_OPTIONS})

if(NOT STACKWEAVE_CORE_ONLY)
  add_library(swv_full_deps INTERFACE)
  target_include_directories(swv_full_deps SYSTEM INTERFACE ${SWV_DEPS_INCLUDE_DIRS}
                             ${SWV_IBERTY_INCLUDE_DIR})
  target_link_libraries(swv_full_deps INTERFACE ${SWV_DEPS_LINK_LIBRARIES})
  swv_object_library(swv_full)
  target_link_libraries(swv_full PRIVATE swv_full_deps)
  swv_library(stackweave stackweave swv_full)
  include(cmake/Demanglers.cmake)
  # The shared core does not export what these files define, so this library needs its own copies.
  target_sources(stackweave PRIVATE base/each_module.c base/hash_table.c base/mapped_file.c
                 base/notes.c base/util.c cfi/eh_frame.c cfi/rule.c cfi/write.c)
  set_target_properties(stackweave PROPERTIES C_VISIBILITY_PRESET hidden)
  target_link_libraries(stackweave PUBLIC stackweave-core PRIVATE swv_full_deps)
  target_link_libraries(stackweave-static PUBLIC stackweave-core-static
                        PRIVATE $<BUILD_INTERFACE:swv_full_deps>)
endif()
