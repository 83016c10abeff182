/* Finding a binary's .debug_frame, in the binary itself or in its separate debug file. */
#ifndef SWV_NATIVE_INDEXING_DEBUG_FRAME_H
#define SWV_NATIVE_INDEXING_DEBUG_FRAME_H

#include <limits.h>

#include "native/indexing/elf_file.h"

/* Folders to search for debug files before /usr/lib/debug, with colons between them. */
#define DEBUG_DIRS_VARIABLE "STACKWEAVE_DEBUG_DIRS"

struct swvi_binary_files {
    struct swvi_elf_file binary; /* may be closed */
    const uint8_t *build_id;
    size_t build_id_size;
    struct swvi_elf_file debug; /* closed unless one was found that has a .debug_frame */
    char debug_path[PATH_MAX];
};

/* Fills in the last two fields from the others. `path` is the binary's. */
void swvi_debug_frame_find(struct swvi_binary_files *files, const char *path);

/*
 * Reads and indexes the .debug_frame of either file. The caller frees the index's entries and its
 * section's data. Returns 0, -ENOENT, or -EBADMSG if the section is there and cannot be read.
 */
int swvi_debug_frame_index(const struct swvi_binary_files *files, uintptr_t bias,
                           struct swvi_fde_index *index);

#endif
