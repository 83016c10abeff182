/*
 * How the pieces of a file's code, which are its entries of .eh_frame, belong together. This needs
 * no symbols.
 */
#ifndef SWV_SYMBOLS_PIECES_H
#define SWV_SYMBOLS_PIECES_H

#include "symbols/file.h"

#define MAX_JUMPERS 3

/* Where the function that holds the address is entered, also from its cold part; 0 if unknown. */
uint64_t swvi_function_entry(struct file *file, uint64_t address);

/* The pieces that jump to a function's entry. */
struct jumpers {
    uint64_t from[MAX_JUMPERS];
    unsigned count; /* over MAX_JUMPERS if there are more, or a pointer may lead to it */
    bool is_called; /* some code also calls it directly */
};

/*
 * Gives none unless the function has only a few, and is neither exported nor pointed at by a
 * variable. The first call reads all of the file's code.
 */
struct jumpers swvi_jumpers_to(struct file *file, uint64_t entry);

#endif
