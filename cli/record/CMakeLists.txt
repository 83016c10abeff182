target_sources(stackweave-cli PRIVATE bystander.c descriptors.c images.c listener.c notes.c outputs.c record.c
               relay.c session.c vms.c)
