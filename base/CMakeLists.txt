swv_sources(signal memory.c notes.c thread.c util.c)
swv_sources(core copies.c)
