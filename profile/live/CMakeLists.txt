swv_sources(full feed.c late_names.c profiler.c source_files.c unread_vms.c)
swv_sources(full blocks.c garbage.c)
