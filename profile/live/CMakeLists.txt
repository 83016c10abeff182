swv_sources(full feed.c late_names.c profiler.c unread_vms.c)
