swv_sources(signal describe.c cursor.c evidence.c frames.c layout.c names.c objects.c search.c tables.c text.c
            variables.c weave.c)
swv_sources(signal labels.c)
swv_sources(signal identity.c)
swv_sources(core calibrate.c learn.c prove.c)
