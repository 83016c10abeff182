/* A process image (what a process runs between two execs) and its modules. */
#ifndef SWV_SYMBOLS_PROCESS_H
#define SWV_SYMBOLS_PROCESS_H

#include "symbols/file.h"
#include "symbols/generated.h"
#include "symbols/jit_images.h"
#include "symbols/origin.h"

struct module {
    swv_module public; /* frames point here, so it lasts as long as the resolver */
    struct swvi_process *process;
    struct module *next;
    const char *name;    /* the last part of the path; interned */
    struct file *file;   /* NULL until locate_tried, and if no file is known to be the right one */
    uint64_t file_stamp; /* that the file must have, or 0 */
    bool locate_tried;
    /*
     * The module was in a complete list of the process's modules, so every module that it depends
     * on is known too.
     */
    bool listed;
    bool unloaded; /* a later module has taken its addresses */
};

struct swvi_process {
    struct swvi_process *next;
    swv_resolver *resolver;
    pid_t pid;
    struct origin origin;
    const swv_module *first_modules; /* these two are copied from swvi_process_desc */
    size_t first_module_count;
    struct swvi_spare_files *spare_files; /* so is this */
    struct module *modules;
    struct table modules_by_id;
    struct table loads; /* by id: what swvi_process_note_load was told, newest first */
    bool maps_read;     /* /proc/PID/maps has been read since the last module was added */

    struct swvi_generated generated; /* names for the code that lies in no module */
    struct swvi_jit_images jit_images;

    struct pool pool; /* for what is freed with the process */

    struct table scripts, answers; /* script_names.c's, as is the pool */
    struct pool answer_pool;
    struct swvi_named *named; /* from swvi_process_desc */

    struct pool chain_pool; /* holds the chains of tail_calls.c; emptied when a module is added */
    struct table chains;
};

/* swvi_process_open and swvi_process_close, for a caller that holds the lock. */
struct swvi_process *swvi_process_new(swv_resolver *resolver, const struct swvi_process_desc *desc);
void swvi_process_free(struct swvi_process *process);

/* The id of a module that is known only from /proc/PID/maps. */
static inline uint64_t swvi_mapped_module_id(uintptr_t start, ino_t inode)
{
    return swvi_hash(start, inode);
}

/* Our record of the caller's module, which is added if it is new. NULL if memory ran out. */
struct module *swvi_process_module(struct swvi_process *process, const swv_module *module);

/* The same, for the module that was loaded at this time. */
struct module *swvi_process_module_at(struct swvi_process *process, const swv_module *module,
                                      uint64_t time_ns);

/* Adds a module that is known to be new. `stamp` is its file_stamp. */
struct module *swvi_process_add_module(struct swvi_process *process, const swv_module *module,
                                       uint64_t stamp);

/*
 * Adds the modules that the process began with or has mapped now, but that no frame has shown yet,
 * and sets their `listed`.
 */
void swvi_process_read_maps(struct swvi_process *process);

/* The module's file, or NULL with a warning if the file cannot be found. */
struct file *swvi_module_file(struct module *module);

/* Looks for the module's file now, unless descriptors are scarce. Never warns. */
void swvi_module_try_locate(struct module *module);

/* "name+0xoffset", interned. */
const char *swvi_module_label(struct module *module, uint64_t offset);

/* locate.c: finds the file that a module was loaded from, and no other. */
struct file *swvi_module_locate(const struct module *module);

#endif
