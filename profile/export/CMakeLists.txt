# Generated when configuring, so that clang-tidy finds them without a build.
set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
target_include_directories(swv_full SYSTEM PRIVATE ${generated})

# The flame graph's scripts are joined in this order, and share one scope.
set(scripts data text weights boxes markers colours search address graph description tooltip table
            header view keys pointer changes diff main)
list(TRANSFORM scripts REPLACE ".+" "page/\\0.js")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS
             pprof.proto page/page.html page/page.css ${scripts})

if(${CMAKE_CURRENT_SOURCE_DIR}/pprof.proto IS_NEWER_THAN ${generated}/pprof.pb-c.c)
  execute_process(COMMAND ${SWV_PROTOC} --plugin=protoc-gen-c=${SWV_PROTOC_GEN_C}
                          --c_out=${generated} pprof.proto
                  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} COMMAND_ERROR_IS_FATAL ANY)
endif()

file(READ page/page.html page)
file(READ page/page.css style)
string(REPLACE PAGE_STYLE "${style}" page "${page}")
foreach(name IN LISTS scripts)
  file(READ ${name} script)
  string(REPLACE PAGE_SCRIPT "${script}\nPAGE_SCRIPT" page "${page}")
endforeach()
string(REPLACE PAGE_SCRIPT "" page "${page}")
string(HEX "${page}" page)
string(REGEX REPLACE "(..)" "0x\\1," page "${page}")
file(CONFIGURE OUTPUT ${generated}/flamegraph.inc CONTENT "${page}\n")

swv_sources(full folded.c gecko.c html.c json.c pprof.c save.c sink.c speedscope.c
            ${generated}/pprof.pb-c.c)
