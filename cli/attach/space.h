/*
 * Another process's memory, and the modules in it. All is read from that memory, since the files
 * may have been replaced or lie in another mount namespace. Nothing that is read is trusted.
 */
#ifndef SWV_CLI_ATTACH_SPACE_H
#define SWV_CLI_ATTACH_SPACE_H

#include <elf.h>
#include <stdbool.h>
#include <sys/types.h>

#include "cfi/eh_frame.h"

struct swvi_region {
    uintptr_t start, end;
    uintptr_t module_start; /* where its file's first page is mapped, or 0 */
    bool is_code, is_main_stack;
};

struct swvi_far_module {
    struct swvi_far_module *next;
    uintptr_t start, bias, code_end;
    uintptr_t dynamic, symbols, names, gnu_hash, old_hash; /* each is 0 if it has none */
    uintptr_t unwind_header, unwind_segment_end;
    struct swvi_section unwind; /* a copy, made on first use */
    struct swvi_eh_header index;
    bool has_copied;
    int role; /* for landmarks.c */
};

struct swvi_space {
    pid_t tid;  /* a thread that lives, since a first thread that has ended shows no memory */
    int memory; /* it reads nothing once the process has run another program */
    struct swvi_region *regions;
    size_t region_count, region_capacity;
    struct swvi_far_module *modules;
};

/* Returns 0 or a negative errno value. Close it either way. */
int swvi_space_open(struct swvi_space *space, pid_t tid);
void swvi_space_close(struct swvi_space *space);

/* Reads the list of mappings again. Modules that have been described stay valid. */
bool swvi_space_refresh(struct swvi_space *space);

bool swvi_space_read(const struct swvi_space *space, uintptr_t from, void *to, size_t size);
bool swvi_space_write(const struct swvi_space *space, uintptr_t to, const void *from, size_t size);

/* These give NULL if there is none. */
const struct swvi_region *swvi_space_region(const struct swvi_space *space, uintptr_t address);
struct swvi_far_module *swvi_space_module(struct swvi_space *space, uintptr_t code);

/* The address of what the module defines and exports under that name, or 0. `size` may be NULL. */
uintptr_t swvi_space_symbol(const struct swvi_space *space, const struct swvi_far_module *module,
                            const char *name, size_t *size);

/* The module's unwind data for the function that holds this address. */
bool swvi_space_function(const struct swvi_space *space, struct swvi_far_module *module,
                         uintptr_t address, struct swvi_fde *fde);

#endif
