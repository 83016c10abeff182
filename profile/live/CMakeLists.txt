swv_sources(full feed.c profiler.c unread_vms.c)
