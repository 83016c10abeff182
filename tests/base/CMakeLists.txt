swv_test(base_hash_table SOURCES hash_table.c LABELS emulated)
target_link_options(test_base_hash_table PRIVATE LINKER:--wrap=calloc LINKER:--wrap=reallocarray)
