swv_sources(full live.c report.c summary.c table.c tree.c)
