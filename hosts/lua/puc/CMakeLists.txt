swv_sources(signal cursor.c describe.c evidence.c frames.c function.c identity.c labels.c layout.c
            names.c objects.c position.c search.c tables.c text.c variables.c weave.c)
swv_sources(signal coroutine.c)
swv_sources(core calibrate.c learn.c prove.c)
