/*
 * An ELF image of GDB's JIT list, where it lies in the host. Another thread may free it at any
 * moment, so every read is checked. All of this is signal-safe.
 */
#ifndef SWV_JITREG_IMPORT_GDB_IMAGE_H
#define SWV_JITREG_IMPORT_GDB_IMAGE_H

#include <elf.h>

#include "jitreg/import/fde.h"

#define MAX_IMAGE_BYTES (1U << 30)

struct swvi_gdb_image {
    uintptr_t address, size;
    uintptr_t sections; /* the offset of their headers */
    uint32_t section_count, names_section;
    bool is_relocatable;

    /* The section of code through which the image was found. */
    uint32_t code_section;
    uintptr_t code_start, code_size;
};

/* Reads the image's header. False unless it is an object for this machine, with sections. */
bool swvi_gdb_image_open(struct swvi_memory *memory, uintptr_t address, uint64_t size,
                         struct swvi_gdb_image *image);

/* Both fail for what does not lie within the image. */
bool swvi_gdb_image_read(struct swvi_memory *memory, const struct swvi_gdb_image *image, void *to,
                         uint64_t offset, size_t length);
bool swvi_gdb_image_section(struct swvi_memory *memory, const struct swvi_gdb_image *image,
                            uint32_t index, Elf64_Shdr *section);

/* Sets the image's section of code. False unless that one holds code, and has been loaded. */
bool swvi_gdb_image_choose_code(struct swvi_memory *memory, struct swvi_gdb_image *image,
                                uint32_t index);

/* Copies the FDE for an address in the section of code, as swvi_lone_fde_copy does. */
bool swvi_gdb_image_fde(struct swvi_memory *memory, const struct swvi_gdb_image *image,
                        uintptr_t address, uint8_t *bytes, size_t room, struct swvi_lone_fde *lone);

#endif
