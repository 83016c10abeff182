if(SWV_ARCH STREQUAL x86_64)
  swv_sources(signal call_site.c chain.c describe.c modules.c names.c objects.c tables.c traces.c
              walk.c x86_64/rules.c x86_64/top.c)
  swv_sources(signal labels.c position.c route.c stretch.c)
  swv_sources(signal bytecode.c identity.c)
  swv_sources(core calibrate.c x86_64/code_map.c)
else()
  swv_sources(core ${SWV_ARCH}/refusal.c)
endif()
