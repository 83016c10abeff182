/* Looking up addresses of a file that is not loaded, as other symbolizers do. */
#ifndef SWV_TESTS_SYMBOLS_OFFLINE_H
#define SWV_TESTS_SYMBOLS_OFFLINE_H

#include "symbols/resolve.h"

struct offline {
    swv_resolver *resolver;
    struct swvi_process *process;
    swv_module module; /* with no bias, so addresses are the file's own */
    uint8_t build_id[64];
    uint64_t text, text_size;
    struct swvi_source_stack stack;
};

/* The path must be absolute. Returns false if it is no ELF file. */
bool offline_open(struct offline *offline, const char *path, const swv_resolver_options *options);
void offline_close(struct offline *offline);

/* Fills offline->stack, as for an interrupted instruction. Returns swvi_resolve's result. */
int offline_resolve(struct offline *offline, uint64_t address);

/* Distinct addresses in .text, in a seeded order; to be freed. NULL if there are too few. */
uint64_t *offline_pick(const struct offline *offline, size_t count);

/* The real path of a library, or of Debian's debug build of it; to be freed. Or NULL. */
char *system_library(const char *name);

#endif
