pkg_check_modules(CRASH_LUA REQUIRED IMPORTED_TARGET lua5.4)

add_library(crash_scenes STATIC scenes.c)
target_link_libraries(crash_scenes PRIVATE swv_test_support PkgConfig::CMOCKA)
add_dependencies(crash_scenes stackweave-cli)
foreach(test reports layout destinations hosts sampled)
  swv_test(crash_${test} SOURCES ${test}.c LIBRARIES crash_scenes)
endforeach()
target_compile_definitions(test_crash_reports PRIVATE
                           PRIVATE_DIR="${CMAKE_INSTALL_LIBDIR}/stackweave")

# A program whose faults are meant, and whose frames the tests know by name and line.
function(crash_victim name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SCENES;DEFINITIONS;LIBRARIES")
  set(parts main faults overflows handlers dumps ${arg_SCENES})
  list(TRANSFORM parts REPLACE ".+" "victim/\\0.c")
  add_executable(${name} ${parts})
  target_compile_definitions(${name} PRIVATE ${arg_DEFINITIONS})
  target_compile_options(${name} PRIVATE -g -O2 -fno-sanitize=all)
  target_link_options(${name} PRIVATE LINKER:-z,now)
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES})
  add_dependencies(crash_scenes ${name})
endfunction()

crash_victim(crash_victim SCENES children waits resources lua steps)
crash_victim(crash_victim_embedded SCENES children waits resources lua steps calls scripts
             DEFINITIONS EMBEDDED LIBRARIES stackweave-core)
crash_victim(crash_victim_embedded_profiled DEFINITIONS EMBEDDED PROFILED LIBRARIES stackweave)
if(NOT STACKWEAVE_SANITIZE)
  crash_victim(crash_victim_embedded_static
               DEFINITIONS EMBEDDED LIBRARIES stackweave-core-static -static)
endif()

add_library(jailed_plugin MODULE jailed_plugin.c)
target_compile_options(jailed_plugin PRIVATE -g -fno-sanitize=all)
target_link_options(jailed_plugin PRIVATE -fno-sanitize=all)
target_compile_definitions(test_crash_destinations PRIVATE JAILED_PLUGIN="$<TARGET_FILE:jailed_plugin>")
add_dependencies(test_crash_destinations jailed_plugin)

add_library(crash_lua_module MODULE lua_module.c)
set_target_properties(crash_lua_module PROPERTIES PREFIX "" OUTPUT_NAME buggy)
target_compile_options(crash_lua_module PRIVATE -g)
target_include_directories(crash_lua_module PRIVATE ${CRASH_LUA_INCLUDE_DIRS})
add_dependencies(crash_scenes crash_lua_module)

pkg_check_modules(CRASH_LUAJIT REQUIRED IMPORTED_TARGET luajit)
include(CheckLinkerFlag)
check_linker_flag(C -fsanitize=address CRASH_HAVE_ASAN)

swv_test(crash_hazards SOURCES hazards.c)
target_compile_definitions(test_crash_hazards PRIVATE HAVE_ASAN=$<BOOL:${CRASH_HAVE_ASAN}>
  LIBRARY="$<TARGET_FILE:stackweave>" CORE_LIBRARY="$<TARGET_FILE:stackweave-core>"
  PLUGIN="$<TARGET_FILE:crash_plugin>" LUA_MODULE="${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_LIBDIR}/lua/5.4/?.so")

function(hazard_host name lua)
  add_executable(hazard_host_${name} hazard_host.c hazard_throws.cpp)
  target_compile_definitions(hazard_host_${name} PRIVATE SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  target_compile_options(hazard_host_${name} PRIVATE -O2 -g -fno-optimize-sibling-calls ${ARGN})
  target_link_libraries(hazard_host_${name} PRIVATE stackweave ${lua} ${ARGN})
  add_dependencies(test_crash_hazards hazard_host_${name})
endfunction()

hazard_host(lua PkgConfig::CRASH_LUA)
hazard_host(luajit PkgConfig::CRASH_LUAJIT)
if(CRASH_HAVE_ASAN)
  hazard_host(asan PkgConfig::CRASH_LUA -fsanitize=address)
endif()

add_library(crash_plugin MODULE plugin.c)
target_link_libraries(crash_plugin PRIVATE stackweave-core-static)
add_executable(unloader unloader.c)
add_dependencies(test_crash_hazards crash_plugin unloader stackweave-cli)
add_dependencies(test_crash_hazards stackweave-lua5.4)
