swv_sources(signal capture.c entry.c inspect.c interpreter.c physical.c print.c report.c
            ${SWV_ARCH}/entry.S)
swv_sources(core declare.c owner.c ${SWV_ARCH}/verify.c)
if(SWV_ARCH STREQUAL x86_64)
  swv_sources(core x86_64/shadow.c x86_64/stepped_call.S)
endif()
