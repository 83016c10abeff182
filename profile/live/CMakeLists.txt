swv_sources(full feed.c profiler.c)
