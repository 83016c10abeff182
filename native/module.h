/* The loaded objects, found without the loader's lock. Signal-safe. */
#ifndef SWV_NATIVE_MODULE_H
#define SWV_NATIVE_MODULE_H

#include <elf.h>
#include <stdatomic.h>

#include <stackweave/capture.h>

#include "base/memory.h"
#include "cfi/eh_frame.h"

#define MAX_STARTUP_MODULES 512

struct swvi_module {
    swv_module info;
    const Elf64_Phdr *headers;
    uint16_t header_count;
    bool permanent; /* loaded with the program, so never unloaded */
};

/* Sorted by address. Written once, before the count is released. */
extern struct swvi_module swvi_startup_modules[MAX_STARTUP_MODULES];
extern _Atomic size_t swvi_startup_count;

/* Three fields in the loader's private part of a link_map. */
struct swvi_loader_headers {
    const Elf64_Phdr *headers;
    uintptr_t entry_point;
    uint16_t count;
};

/* Their offset there, which swvi_modules_load learns; or 0. */
extern size_t swvi_link_map_headers;

/* Fills the table of permanent modules. Until then all are looked up anew. Not signal-safe. */
void swvi_modules_load(void);

void swvi_module_describe(struct swvi_module *module, const Elf64_Phdr *headers, size_t count,
                          uintptr_t bias, const char *path);

const struct swvi_module *swvi_module_permanent(uintptr_t address);

/*
 * The module that holds address, or NULL. One that can be unloaded is described in *scratch, and
 * stays valid only while a frame of this thread is in it.
 */
const struct swvi_module *swvi_module_find(uintptr_t address, struct swvi_module *scratch);

/* As much of a module that can be unloaded as it takes to find its cached rules. */
struct swvi_library {
    uintptr_t start, size;
    uint64_t id;
};

/*
 * Quicker than swvi_module_find, and leaves *library alone if address is in no such module. Until
 * swvi_module_find has seen the module, the id may be no module's; it is never another module's.
 */
void swvi_library_find(uintptr_t address, struct swvi_library *library);

static inline bool swvi_module_holds(const struct swvi_module *module, uintptr_t address)
{
    return address - module->info.start < module->info.end - module->info.start;
}

/* The bounds of the module's readable code around address. False if address is not in code. */
bool swvi_module_text(const struct swvi_module *module, uintptr_t address, uintptr_t *start,
                      uintptr_t *end);

enum swvi_place {
    PLACE_NO_MODULE,
    PLACE_CODE,
    PLACE_DATA
};

/*
 * Where a wild address lies. A word left on the stack may point into a library that another thread
 * is unloading, so this reads a library's headers as wild too, which swvi_module_find does not.
 */
enum swvi_place swvi_module_place(struct swvi_memory *memory, uintptr_t address);

/* The loaded segment that holds address, to which reads of unwind data there are confined. */
bool swvi_module_segment(const struct swvi_module *module, uintptr_t address,
                         struct swvi_section *segment);

/* Returns 0, -ENOENT or -EBADMSG. */
int swvi_module_eh_header(const struct swvi_module *module, struct swvi_eh_header *header);

/*
 * Finds the FDE that covers address, or else the last that starts before it, in all of the module's
 * unwind data. Returns 0, -ENOENT or -EBADMSG. Call it, and use the result, inside the guard.
 */
int swvi_module_fde(const struct swvi_module *module, uintptr_t address,
                    struct swvi_section *section, struct swvi_fde *fde);

#endif
