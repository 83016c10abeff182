/* The functions of one binary that scripts call by name, as its own tables tell. */
#ifndef SWV_SYMBOLS_BUILTINS_H
#define SWV_SYMBOLS_BUILTINS_H

#include "hosts/host.h"
#include "symbols/pool.h"

struct file;

struct builtin {
    uint64_t entry;
    const char *name; /* interned; NULL if it has none */
    bool is_sequel;   /* the function of that name has jumped here, and left no frame */
    bool is_called;   /* of a sequel: it has the name only where it was not called directly */
};

struct builtins {
    struct builtins *next; /* of the same file, for another VM */
    const struct swvi_naming *naming;
    bool uses_vm; /* the file is the VM, or extends it */
    struct table by_entry, by_address, calls;
};

/* Reads them on first use. NULL if memory ran out. */
struct builtins *swvi_builtins_of(struct file *file, const struct swvi_naming *naming);

/* The one whose code holds the address, or NULL. */
const struct builtin *swvi_builtin_at(struct file *file, struct builtins *builtins,
                                      uint64_t address);

/* Whether the call that returns to an address goes through a register or a variable. */
bool swvi_is_call_by_pointer(struct file *file, struct builtins *builtins, uint64_t address);

void swvi_builtins_free(struct builtins *first);

#endif
