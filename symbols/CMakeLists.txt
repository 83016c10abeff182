swv_sources(full sectionless.c spare_files.c)
swv_sources(full ${SWV_ARCH}/branch.c character_classes.c cxx_names.c debug_files.c debug_info.c
            demangle.c die_tree.c digest.c exits.c file.c generated.c image.c jit_images.c
            jit_object.c large_stack.c lifetime.c linkage.c
            locate.c maps.c merged.c namesakes.c origin.c pcs.c pool.c print.c process.c resolve.c
            resolver.c scope_names.c script_file.c script_names.c sections.c self.c spans.c
            symtab.c tail_calls.c)
add_subdirectory(jit_files)
add_subdirectory(object)
swv_sources(full builtins.c file_data.c pieces.c vm_functions.c)
swv_sources(full renewal.c)
