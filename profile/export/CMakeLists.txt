# Generated when configuring, so that clang-tidy finds them without a build.
set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
target_include_directories(swv_full SYSTEM PRIVATE ${generated})
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS
             pprof.proto flamegraph.html flamegraph.js)

if(${CMAKE_CURRENT_SOURCE_DIR}/pprof.proto IS_NEWER_THAN ${generated}/pprof.pb-c.c)
  execute_process(COMMAND ${SWV_PROTOC} --plugin=protoc-gen-c=${SWV_PROTOC_GEN_C}
                          --c_out=${generated} pprof.proto
                  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} COMMAND_ERROR_IS_FATAL ANY)
endif()

file(READ flamegraph.html page)
file(READ flamegraph.js script)
string(REPLACE PAGE_SCRIPT "${script}" page "${page}")
string(HEX "${page}" page)
string(REGEX REPLACE "(..)" "0x\\1," page "${page}")
file(CONFIGURE OUTPUT ${generated}/flamegraph.inc CONTENT "${page}\n")

swv_sources(full folded.c gecko.c html.c json.c pprof.c save.c sink.c speedscope.c
            ${generated}/pprof.pb-c.c)
