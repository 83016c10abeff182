set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/lib)

foreach(folder alloc native derive jitreg lua luajit sampler symbols profile continuous)
  add_subdirectory(${folder})
endforeach()
