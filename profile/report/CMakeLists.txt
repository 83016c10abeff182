swv_sources(full report.c summary.c table.c tree.c)
