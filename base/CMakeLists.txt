swv_sources(signal labels.c line.c memory.c notes.c sparse.c thread.c util.c version.c
            ${SWV_ARCH}/call_on_stack.S)
swv_sources(signal digest.c mapped_file.c)
swv_sources(signal kernel_copy.c descriptors.c probe.c recovery.c ${SWV_ARCH}/recovering_copy.S)
swv_sources(core debug_file.c elf_file.c)
swv_sources(core copies.c dynamic.c each_module.c hash_table.c inflate.c surroundings.c unzstd.c)
