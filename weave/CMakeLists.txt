swv_sources(signal capture.c emit.c entry.c inspect.c interpreter.c labels.c physical.c plain_frames.c
            print.c short_frames.c wire_frame.c ${SWV_ARCH}/entry.S)
swv_sources(signal memo.c recall.c text.c)
swv_sources(signal builder.c compare.c pack.c resume.c unpack.c vouched.c)
swv_sources(signal interpreter_frames.c suspended.c)
swv_sources(core declare.c from_pcs.c owner.c verify/${SWV_ARCH}/verify.c)
if(SWV_ARCH STREQUAL x86_64)
  swv_sources(core verify/x86_64/shadow.c verify/x86_64/stepped_call.S)
endif()
