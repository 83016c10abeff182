/* The names by which scripts know functions. Signal-safe. */
#ifndef SWV_HOSTS_LUA_JIT_NAMES_H
#define SWV_HOSTS_LUA_JIT_NAMES_H

#include "hosts/lua/jit/chain.h"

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
                              struct lj_texts *texts) __attribute__((nonnull(5)));

/* The instruction that filled a slot, by its index in the function. */
struct lj_load {
    uint32_t position;
    struct lj_instruction {
        uint8_t opcode, a, c, b;
    } instruction;
    bool from_table; /* a field or a global */
};

/* Finds how a caller got the function that it is calling, and the variable's or field's name. */
bool swvi_lj_find_load(const struct lj_reader *reader, const struct lj_frame *caller,
                       struct lj_load *load, char name[LJ_NAME_SIZE]);

/* What that variable or field holds now, or 0 if it is not known. */
uint64_t swvi_lj_loaded_value(const struct lj_reader *reader, const struct lj_frame *caller,
                              struct lj_load load);

#endif
