# LD_PRELOAD names the agent as stackweave/${PLATFORM}/FILE, so that it harms no program even where
# we cannot take it out of the environment first. glibc's loader puts the processor's name in the
# place of that token, and finds a link to the agent or, for 32-bit x86, a library with nothing in
# it. musl's loader takes the token as it stands, finds no file, and says nothing.
function(swv_link_for_platforms target file)
  set(built ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/stackweave)
  set(platforms ${SWV_ARCH})
  if(SWV_ARCH STREQUAL x86_64)
    list(APPEND platforms haswell xeon_phi)
    add_custom_command(TARGET ${target} POST_BUILD VERBATIM
      COMMAND ${CMAKE_COMMAND} -E make_directory ${built}/i686
      COMMAND ${CMAKE_C_COMPILER} -m32 -shared -nostdlib -x c /dev/null -o ${built}/i686/${file})
    install(FILES ${built}/i686/${file} DESTINATION ${CMAKE_INSTALL_LIBDIR}/stackweave/i686)
  endif()
  foreach(platform ${platforms})
    add_custom_command(TARGET ${target} POST_BUILD VERBATIM
      COMMAND ${CMAKE_COMMAND} -E make_directory ${built}/${platform}
      COMMAND ${CMAKE_COMMAND} -E create_symlink ../${file} ${built}/${platform}/${file})
    install(FILES ${built}/${platform}/${file}
            DESTINATION ${CMAKE_INSTALL_LIBDIR}/stackweave/${platform})
  endforeach()
endfunction()
