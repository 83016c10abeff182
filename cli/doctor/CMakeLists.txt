target_sources(stackweave-cli PRIVATE doctor.c machine.c modules.c packages.c say.c vms.c)
