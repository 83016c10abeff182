swv_sources(signal guard.c lookup.c vm.c)
swv_sources(core code.c fiber.c reclaim.c record.c tree.c)
