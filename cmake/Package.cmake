# `cpack` in the build folder makes one Debian package of all that is installed.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The stackweave authors")
set(CPACK_PACKAGE_DESCRIPTION
    "Captures mixed stacks from a signal handler, with no lock and no allocation.
This package holds the profiler and crash reporter, the Lua module, and the
libraries with their headers.")
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_VERBATIM_VARIABLES ON)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
# These libraries are loaded by dlopen, so dpkg-shlibdeps cannot see that they are used.
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libdebuginfod1, libunwind8")
if(STACKWEAVE_ZYDIS)
  # Debian names its package for the soname, which has the major and the minor version.
  find_library(SWV_ZYDIS_LIBRARY Zydis REQUIRED)
  file(REAL_PATH ${SWV_ZYDIS_LIBRARY} zydis_file)
  string(REGEX REPLACE ".*\\.so\\.([0-9]+\\.[0-9]+).*" "libzydis\\1" CPACK_DEBIAN_PACKAGE_RECOMMENDS
         ${zydis_file})
endif()

# CPack can write the shlibs and triggers files itself, but then warns of every module that has no soname.
set(control ${PROJECT_BINARY_DIR}/packaging)
set(provider "${PROJECT_VERSION_MAJOR} stackweave (>= ${PROJECT_VERSION})")
file(WRITE ${control}/shlibs "libstackweave-core ${provider}\nlibstackweave ${provider}\n")
file(WRITE ${control}/triggers "activate-noawait ldconfig\n")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${control}/shlibs ${control}/triggers)

set(CPACK_SWV_MULTIARCH ${CMAKE_LIBRARY_ARCHITECTURE})
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/deb-links.cmake)

include(CPack)
