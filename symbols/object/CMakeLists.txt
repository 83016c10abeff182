swv_sources(full functions.c lines.c place.c register.c)
