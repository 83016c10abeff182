/* A process image and its modules. */
#ifndef SWV_SYMBOLS_PROCESS_H
#define SWV_SYMBOLS_PROCESS_H

#include "symbols/file.h"
#include "symbols/origin.h"

struct module {
    swv_module public; /* outlives the process */
    struct swvi_process *process;
    struct module *next;
    const char *name;  /* the last part of the path; interned */
    struct file *file; /* NULL until it is sought, and if nothing may stand for it */
    bool locate_tried;
    bool listed; /* it was loaded when all modules were listed, so those that it needs are known */
    bool unloaded; /* a later module lies where it did */
};

struct swvi_process {
    struct swvi_process *next;
    swv_resolver *resolver;
    pid_t pid;
    struct origin origin;
    const swv_module *first_modules; /* these three are the description's */
    size_t first_module_count;
    const _Atomic uint32_t *moved;
    struct module *modules;
    struct table modules_by_id;
    bool maps_read; /* since the last module came */

    struct pool pool;     /* for what dies with the process */
    struct table scripts; /* lua_names.c's */
    uint64_t scripts_disproved;

    struct pool chain_pool; /* tail_calls.c's; emptied when a module comes */
    struct table chains;
};

/* swvi_process_open and swvi_process_close, for a caller that holds the lock. */
struct swvi_process *swvi_process_new(swv_resolver *resolver, const struct swvi_process_desc *desc);
void swvi_process_free(struct swvi_process *process);

/* Ours for the caller's, added if it is new. NULL if memory ran out. */
struct module *swvi_process_module(struct swvi_process *process, const swv_module *module);

/* Adds the modules that it began with or has now, but that no frame has shown; sets `listed`. */
void swvi_process_read_maps(struct swvi_process *process);

/* The module's file, or NULL. Warns if it is lost. */
struct file *swvi_module_file(struct module *module);

/* Opens the module's file now if descriptors are plentiful, and says nothing. */
void swvi_module_try_locate(struct module *module);

/* "name+0xoffset", interned. */
const char *swvi_module_label(struct module *module, uint64_t offset);

/* locate.c: finds the file that a module was loaded from, and no other. */
struct file *swvi_module_locate(const struct module *module);

#endif
