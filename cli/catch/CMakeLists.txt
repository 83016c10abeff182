target_sources(stackweave-cli PRIVATE catch.c late_lua.c names.c)
