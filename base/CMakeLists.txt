swv_sources(signal notes.c util.c)
swv_sources(core copies.c)
