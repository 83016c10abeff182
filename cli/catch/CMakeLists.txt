target_sources(stackweave-cli PRIVATE catch.c late_vms.c names.c serve.c)
