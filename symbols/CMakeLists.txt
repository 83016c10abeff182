swv_sources(full ${SWV_ARCH}/branch.c character_classes.c debug_files.c debug_info.c demangle.c digest.c exits.c file.c
            image.c large_stack.c lifetime.c linkage.c locate.c maps.c namesakes.c origin.c pool.c print.c
            process.c resolve.c resolver.c script_file.c script_names.c self.c spans.c
            symtab.c tail_calls.c)
