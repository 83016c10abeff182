/*
 * Go preempts a thread by SIGURG, and sends no other until that one has come. One that is sent
 * while ours is pending merges with it, and the program would hang. It allows for needless ones, so
 * its handler gets all of ours too.
 */
#ifndef SWV_RUNTIME_SAMPLER_GO_H
#define SWV_RUNTIME_SAMPLER_GO_H

#include "base/notes.h"
#include "native/module.h"

#define GO_BUILD_ID 4

/* Whether Go's linker made the object that holds this address. Signal-safe. */
static inline bool swvi_is_go(uintptr_t address)
{
    struct swvi_module scratch;
    const struct swvi_module *module = swvi_module_find(address, &scratch);
    size_t length;
    return module && swvi_note_find(module->headers, module->header_count, module->info.bias, "Go",
                                    GO_BUILD_ID, &length);
}

#endif
