swv_sources(full live.c report.c summary.c table.c tree.c)
swv_sources(full fit.c hottest.c place.c source.c source_text.c threads.c)
