target_sources(stackweave-cli PRIVATE catch.c jit_names.c late_vms.c names.c serve.c)
