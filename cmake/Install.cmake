# Installs the libraries, and their files for pkg-config and find_package. No installed file holds
# the prefix's path, so the prefix may be moved.
include(CMakePackageConfigHelpers)

set(generated ${PROJECT_BINARY_DIR}/packaging)
set(pkgconfig_dir ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
set(cmake_dir ${CMAKE_INSTALL_LIBDIR}/cmake/stackweave)
foreach(dir LIBDIR INCLUDEDIR)
  file(RELATIVE_PATH pc_${dir} ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_${dir}})
endforeach()
cmake_path(RELATIVE_PATH CMAKE_INSTALL_PREFIX
           BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig OUTPUT_VARIABLE pc_prefix)

function(swv_install_library name)
  install(TARGETS ${name} ${name}-static EXPORT stackweave)
  configure_file(cmake/${name}.pc.in ${generated}/${name}.pc @ONLY)
  install(FILES ${generated}/${name}.pc DESTINATION ${pkgconfig_dir})
endfunction()

list(JOIN SWV_CONSUMER_LINK_OPTIONS " " pc_link_options)
swv_install_library(stackweave-core)

if(NOT STACKWEAVE_CORE_ONLY)
  # Only a static link needs our dependencies. They are therefore given as link flags, and not as
  # packages that every consumer would have to find.
  set(libs ${SWV_DEPS_LDFLAGS})
  set(pc_static_libs ${SWV_DEPS_STATIC_LDFLAGS})
  foreach(dir ${CMAKE_C_IMPLICIT_LINK_DIRECTORIES})
    list(REMOVE_ITEM libs -L${dir})
    list(REMOVE_ITEM pc_static_libs -L${dir})
  endforeach()
  foreach(flag ${libs})
    set_property(TARGET stackweave-static APPEND PROPERTY INTERFACE_LINK_LIBRARIES
                 $<INSTALL_INTERFACE:$<LINK_ONLY:${flag}>>)
  endforeach()
  list(JOIN pc_static_libs " " pc_static_libs)
  swv_install_library(stackweave)
endif()

install(EXPORT stackweave NAMESPACE stackweave:: FILE stackweave-targets.cmake
        DESTINATION ${cmake_dir})
write_basic_package_version_file(${generated}/stackweave-config-version.cmake
                                 COMPATIBILITY SameMajorVersion)
install(FILES cmake/stackweave-config.cmake ${generated}/stackweave-config-version.cmake
        DESTINATION ${cmake_dir})

install(DIRECTORY include/stackweave TYPE INCLUDE)
install(FILES docs/stackweave.3 DESTINATION ${CMAKE_INSTALL_MANDIR}/man3)
set(doc_dir ${CMAKE_INSTALL_DATAROOTDIR}/doc/stackweave)
install(FILES LICENSE DESTINATION ${doc_dir} RENAME copyright)
install(FILES README.md CHANGELOG.md DESTINATION ${doc_dir})
install(DIRECTORY docs examples DESTINATION ${doc_dir} PATTERN *.3 EXCLUDE
        PATTERN CMakeLists.txt EXCLUDE)
