# agent/ is no part of the core: the top level adds it when the command is built.
add_subdirectory(signals)
add_subdirectory(sampler)
add_subdirectory(alloc)
add_subdirectory(crash)
swv_sources(core owners.c)

# Both ends of the mailbox are in one file, so the command needs it too.
swv_sources(signal agent/mailbox.c)
