/* Finding a binary's separate debug file, with libc alone. */
#ifndef SWV_BASE_DEBUG_FILE_H
#define SWV_BASE_DEBUG_FILE_H

#include <limits.h>

#include "base/elf_file.h"

/* Folders to search for debug files before /usr/lib/debug, with colons between them. */
#define DEBUG_DIRS_VARIABLE "STACKWEAVE_DEBUG_DIRS"

struct swvi_binary_files {
    struct swvi_elf_file binary; /* may be closed */
    const uint8_t *build_id;
    size_t build_id_size;
    struct swvi_elf_file debug; /* closed unless one was found that has what is sought */
    char debug_path[PATH_MAX];
};

/* Whether a file has what is sought. */
typedef bool swvi_debug_file_judge(const struct swvi_elf_file *file);

/*
 * Fills in the last two fields from the others. `path` is the binary's, or "" if it is not known.
 * Nothing is sought for a binary that has it already, or has its own DWARF.
 */
void swvi_debug_file_find(struct swvi_binary_files *files, const char *path,
                          swvi_debug_file_judge *judge);

#endif
