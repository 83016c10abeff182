/*
 * An open ELF file. It is read and never mapped: a mapping would follow a file that is
 * overwritten in place, and fault if it shrank.
 */
#ifndef SWV_SYMBOLS_IMAGE_H
#define SWV_SYMBOLS_IMAGE_H

#include <gelf.h>
#include <sys/stat.h>

#include "base/util.h"

struct build_id {
    const uint8_t *bytes;
    size_t size;
};

struct image {
    Elf *elf;     /* NULL if the image is not open */
    int fd;       /* -1 if the image is in memory, or all that is needed has been read */
    char *memory; /* owned */
    size_t memory_size;
    char *inflated; /* a mapping that holds the debug sections, if they were compressed */
    size_t inflated_size;
    struct stat status;
    bool was_cut_short; /* before sectionless.c mended it */
    struct build_id build_id;
};

/*
 * Opens a regular file, and never blocks on a file of another kind. Returns a descriptor or -errno.
 */
int swvi_open_regular(const char *path, struct stat *status);

/* These return 0, -errno, or -ENOEXEC. The last two take over a descriptor, or memory from malloc.
 */
int swvi_image_open(struct image *image, const char *path);
int swvi_image_from_descriptor(struct image *image, int fd);
int swvi_image_from_memory(struct image *image, char *memory, size_t size);

/* Reads the whole file into memory and closes its descriptor. On failure, nothing changes. */
void swvi_image_move_to_memory(struct image *image);

/* Gives up the descriptor. Sections that have been read stay valid. */
void swvi_image_detach(struct image *image);
void swvi_image_close(struct image *image);

/* Whether the descriptor still leads to the file as it was when opened. */
bool swvi_image_unchanged(const struct image *image);

/* Whether the section table, and every section, lies within the file. */
bool swvi_image_whole(const struct image *image);

/* A section with contents, by name, or NULL. */
Elf_Scn *swvi_image_section(const struct image *image, const char *name, GElf_Shdr *header);

struct extent {
    uint64_t base, end; /* the address of the file's first byte, and the end of its last segment */
};

struct extent swvi_image_extent(const struct image *image);

/* Copy bytes by their offset, or by their address. Both fail unless the file holds them all. */
bool swvi_image_read_at(const struct image *image, uint64_t offset, void *bytes, size_t size);
bool swvi_image_read(const struct image *image, uint64_t address, void *bytes, size_t size);

bool swvi_same_build_id(struct build_id a, struct build_id b);
bool swvi_same_file(const struct stat *a, const struct stat *b);

#endif
