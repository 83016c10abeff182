# Takes the two demanglers out of libiberty's archive and into our libraries. Their licence lets any
# program link them, which is not so for the rest of it. Each keeps one global name, with our prefix,
# so that a static link neither needs libiberty nor clashes with it.
function(swv_take_demangler object entry)
  set(path ${PROJECT_BINARY_DIR}/${object})
  add_custom_command(
    OUTPUT ${path}
    COMMAND ${CMAKE_AR} x ${SWV_IBERTY_ARCHIVE} ${object}
    COMMAND ${CMAKE_OBJCOPY} --keep-global-symbol=${entry} ${object}
    COMMAND ${CMAKE_OBJCOPY} --redefine-sym ${entry}=swvi_${entry}
            --redefine-sym _sch_istable=swvi_character_classes ${object}
    DEPENDS ${SWV_IBERTY_ARCHIVE}
    WORKING_DIRECTORY ${PROJECT_BINARY_DIR}
    VERBATIM)
  add_custom_target(swv_${entry} DEPENDS ${path})
  foreach(target stackweave stackweave-static)
    target_sources(${target} PRIVATE ${path})
    add_dependencies(${target} swv_${entry})
  endforeach()
endfunction()

swv_take_demangler(cp-demangle.o cplus_demangle_v3_callback)
swv_take_demangler(rust-demangle.o rust_demangle_callback)
