swv_sources(core calibrate.c origin.c ${SWV_ARCH}/code_map.c)
swv_sources(signal machine.c ${SWV_ARCH}/guards.c ${SWV_ARCH}/rules.c ${SWV_ARCH}/top.c)
swv_sources(signal call_site.c chain.c describe.c modules.c names.c objects.c tables.c traces.c
            walk.c)
swv_sources(signal labels.c position.c position_memo.c route.c stretch.c survey.c uses.c)
swv_sources(signal bytecode.c finder.c function.c identity.c nearby.c)
swv_sources(signal bracket.c evidence.c narrow.c variables.c)
