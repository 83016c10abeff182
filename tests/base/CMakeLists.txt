swv_test(base_reads SOURCES reads.c LABELS emulated)
