swv_sources(signal eh_frame.c expression.c program.c rule.c)
swv_sources(core index.c write.c)
