/* The functions of a JIT's object: the code that each FDE describes, and each other symbol's. */
#ifndef SWV_SYMBOLS_OBJECT_FUNCTIONS_H
#define SWV_SYMBOLS_OBJECT_FUNCTIONS_H

#include "cfi/eh_frame.h"
#include "symbols/elf_bytes.h"
#include "symbols/file.h"

struct object_function {
    uint64_t start, end;
    const struct swvi_section *section; /* that holds the FDE; NULL if there is none */
    struct swvi_fde fde;
};

/* Zero it to begin, and free(list.items) to end. It points into the object, and must not move. */
struct object_functions {
    struct swvi_section eh_frame, debug_frame;
    Elf64_Shdr eh_relocations;
    VECTOR(struct object_function) list; /* by rising address, and none overlaps the next */
};

/* Call this before swvi_jit_object_link, which hides .eh_frame. */
void swvi_object_find_unwind_data(struct object_functions *functions,
                                  const struct elf_bytes *object);

/* Call this after it, with the object's file loaded. Returns 0 or -EBADMSG. */
int swvi_object_list_functions(struct object_functions *functions, const struct elf_bytes *object,
                               struct file *file);

#endif
