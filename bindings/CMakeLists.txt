# The Lua module, for each Lua whose headers are installed. LuaJIT loads the one for 5.1.
set(STACKWEAVE_LUA_INCLUDE_DIRS "" CACHE STRING
    "Folders that hold lua.h: build the Lua module for these, in place of those pkg-config finds")

set(folders ${STACKWEAVE_LUA_INCLUDE_DIRS})
if(NOT folders)
  foreach(package lua5.1 lua5.2 lua5.3 lua5.4 lua5.5 lua luajit)
    pkg_check_modules(headers_${package} QUIET ${package})
    if(headers_${package}_FOUND)
      find_path(SWV_HEADERS_${package} lua.h NO_DEFAULT_PATH
                PATHS ${headers_${package}_INCLUDE_DIRS} ${headers_${package}_INCLUDEDIR})
      if(SWV_HEADERS_${package})
        list(APPEND folders ${SWV_HEADERS_${package}})
      endif()
    endif()
  endforeach()
endif()

add_custom_target(stackweave-lua)

# swv_lua_module(FOLDER) makes lib/lua/VERSION/stackweave.so from the lua.h in FOLDER.
function(swv_lua_module folder)
  file(STRINGS ${folder}/lua.h lines REGEX "^#define LUA_VERSION_(NUM|MINOR_N)[ \t]+[0-9]+")
  if(NOT lines MATCHES "([1-5])(;|$)")
    message(WARNING "No Lua module for ${folder}: it needs Lua 5.1 to 5.5 or LuaJIT.")
    return()
  endif()
  set(version 5.${CMAKE_MATCH_1})
  set(target stackweave-lua${version})
  if(TARGET ${target})
    return()
  endif()

  message(STATUS "Lua module: for ${version}, from ${folder}")
  set(here ${CMAKE_CURRENT_FUNCTION_LIST_DIR})
  add_library(${target} MODULE ${here}/lua/labels.c ${here}/lua/module.c ${here}/lua/sampling.c
              ${here}/lua/stacks.c)
  target_include_directories(${target} SYSTEM PRIVATE ${folder})
  target_link_libraries(${target} PRIVATE stackweave-static)
  # The module exports none of the stackweave that it links in, and gets Lua from the host.
  target_link_options(${target} PRIVATE ${SWV_COPY_LINK_OPTIONS} LINKER:--exclude-libs,ALL)
  set_target_properties(${target} PROPERTIES PREFIX "" OUTPUT_NAME stackweave
    C_VISIBILITY_PRESET hidden
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_LIBDIR}/lua/${version})
  swv_show_to_gdb(${target})
  add_dependencies(stackweave-lua ${target})
  if(NOT ARGN STREQUAL NO_INSTALL)
    install(TARGETS ${target} DESTINATION ${CMAKE_INSTALL_LIBDIR}/lua/${version})
  endif()
endfunction()

if(NOT folders)
  message(STATUS "Lua module: not built, since no Lua headers were found")
endif()
foreach(folder ${folders})
  swv_lua_module(${folder})
endforeach()
