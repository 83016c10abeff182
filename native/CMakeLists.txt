swv_sources(signal apply.c cache.c cursor.c guess.c module.c names.c step.c unwind.c
            ${SWV_ARCH}/isa.c)
swv_sources(core attach.c startup.c unwinders.c)
if(STACKWEAVE_LIBUNWIND)
  swv_sources(core libunwind.c)
  target_compile_definitions(swv_core PRIVATE SWV_WITH_LIBUNWIND)
endif()
