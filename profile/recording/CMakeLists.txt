swv_sources(full decode.c encode.c instances.c known_frames.c namings.c writer.c)
