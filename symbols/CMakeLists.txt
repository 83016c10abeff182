pkg_check_modules(SWV_SYMBOLS REQUIRED libdw libelf liblzma zlib)
target_include_directories(swv_full_deps SYSTEM INTERFACE
                           "$<BUILD_INTERFACE:${SWV_SYMBOLS_INCLUDE_DIRS}>")
# libstdc++ is here for __cxa_demangle alone.
target_link_libraries(swv_full_deps INTERFACE ${SWV_SYMBOLS_LINK_LIBRARIES} stdc++)

swv_sources(full ${SWV_ARCH}/branch.c debug_files.c debug_info.c demangle.c exits.c file.c
            image.c linkage.c locate.c lua_names.c maps.c pool.c print.c process.c resolve.c
            self.c spans.c symtab.c tail_calls.c)
# The core hides its own copy.
swv_sources(full ${PROJECT_SOURCE_DIR}/base/notes.c)
