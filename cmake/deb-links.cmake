# Run by CPack on the staged files. Debian's LuaJIT looks for modules only under the multiarch folder.
set(lib ${CPACK_TEMPORARY_DIRECTORY}/usr/lib)
set(module lua/5.1/stackweave.so)
if(CPACK_SWV_MULTIARCH AND EXISTS ${lib}/${module})
  execute_process(COMMAND install -d -m 755 ${lib}/${CPACK_SWV_MULTIARCH}/lua/5.1
                  COMMAND_ERROR_IS_FATAL ANY)
  file(CREATE_LINK ../../../${module} ${lib}/${CPACK_SWV_MULTIARCH}/${module} SYMBOLIC)
endif()
