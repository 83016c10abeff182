target_sources(stackweave-cli PRIVATE descriptors.c images.c listener.c outputs.c record.c relay.c session.c)
