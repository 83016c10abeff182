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
    unsigned count; /* over MAX_JUMPERS if there are more, or it has another way in */
};

/*
 * Gives none unless the function is reached by a few jumps alone: it is not called, exported or
 * pointed at by a variable. The first call reads all of the file's code.
 */
struct jumpers swvi_only_jumpers(struct file *file, uint64_t entry);

#endif
