/* Finding a binary's .debug_frame, in the binary itself or in its separate debug file. */
#ifndef SWV_NATIVE_INDEXING_DEBUG_FRAME_H
#define SWV_NATIVE_INDEXING_DEBUG_FRAME_H

#include "base/debug_file.h"
#include "cfi/index.h"

/* As swvi_debug_file_find, for a file that has a .debug_frame. */
void swvi_debug_frame_find(struct swvi_binary_files *files, const char *path);

/* The sections of code, moved by the bias, in an array from malloc. Returns their number. */
size_t swvi_elf_file_code(const struct swvi_elf_file *file, uintptr_t bias,
                          struct swvi_code_range **ranges);

/*
 * Reads and indexes the .debug_frame of either file. The caller frees the index's entries and its
 * section's data. Returns 0, -ENOENT, or -EBADMSG if the section is there and cannot be read.
 */
int swvi_debug_frame_index(const struct swvi_binary_files *files, uintptr_t bias,
                           struct swvi_fde_index *index);

#endif
