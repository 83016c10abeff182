target_sources(stackweave-cli PRIVATE bystander.c descriptors.c events.c images.c keeper.c
               listener.c notes.c outputs.c pace.c record.c relay.c session.c strangers.c
               vm_files.c vm_lines.c vms.c)
