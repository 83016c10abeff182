pkg_check_modules(CRASH_LUA REQUIRED IMPORTED_TARGET lua5.4)

# A program whose faults are meant, and whose frames the tests know by name and line.
function(crash_victim name)
  add_executable(${name} victim.c)
  target_compile_options(${name} PRIVATE -g -O2 -fno-sanitize=all)
  target_link_options(${name} PRIVATE LINKER:-z,now)
  if(ARGN)
    target_compile_definitions(${name} PRIVATE EMBEDDED)
    target_link_libraries(${name} PRIVATE ${ARGN})
  endif()
  add_dependencies(test_crash_reports ${name})
endfunction()

swv_test(crash_reports SOURCES reports.c)
crash_victim(crash_victim)
crash_victim(crash_victim_embedded stackweave-core)
if(NOT STACKWEAVE_SANITIZE)
  crash_victim(crash_victim_embedded_static stackweave-core-static -static)
endif()

add_library(crash_lua_module MODULE lua_module.c)
set_target_properties(crash_lua_module PROPERTIES PREFIX "" OUTPUT_NAME buggy)
target_compile_options(crash_lua_module PRIVATE -g)
target_include_directories(crash_lua_module PRIVATE ${CRASH_LUA_INCLUDE_DIRS})
add_dependencies(test_crash_reports crash_lua_module stackweave-cli)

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

add_subdirectory(../soak ../soak)
