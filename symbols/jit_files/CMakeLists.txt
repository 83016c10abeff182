swv_sources(full files.c identity.c jitdump.c names.c perf_map.c tiers.c)
