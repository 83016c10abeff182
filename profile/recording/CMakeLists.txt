swv_sources(full decode.c encode.c instances.c writer.c)
