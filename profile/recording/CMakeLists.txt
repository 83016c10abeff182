swv_sources(full decode.c encode.c writer.c)
