/* The names by which scripts know functions. Signal-safe. */
#ifndef SWV_HOSTS_LUAJIT_NAMES_H
#define SWV_HOSTS_LUAJIT_NAMES_H

#include "hosts/luajit/chain.h"

#define LJ_NAME_SIZE 64

/* Text that a description points to, where the VM has none to point to. */
struct lj_texts {
    char name[LJ_NAME_SIZE];
    char source[LJ_NAME_SIZE];
};

/* Describes a frame as an interpreted one. caller is NULL if it is not known. With no global
 * state, a function has only the name that the debug library would give. */
swv_vm_frame swvi_lj_describe(const struct lj_reader *reader, uintptr_t global,
                              const struct lj_frame *frame, const struct lj_frame *caller,
                              struct lj_texts *texts);

/* What the caller's bytecode calls the function. */
bool swvi_lj_call_site_name(const struct lj_reader *reader, const struct lj_frame *caller,
                            uintptr_t closure, char name[LJ_NAME_SIZE]);

#endif
