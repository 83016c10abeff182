target_sources(stackweave-cli PRIVATE descriptors.c images.c listener.c record.c relay.c session.c)
