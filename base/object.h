/* A loaded object as a module: its bounds, build ID and identity. Signal-safe. */
#ifndef SWV_BASE_OBJECT_H
#define SWV_BASE_OBJECT_H

#include <string.h>
#include <sys/stat.h>

#include <stackweave/capture.h>

#include "base/notes.h"
#include "base/util.h"

static inline uint64_t swvi_object_id_from_build(uintptr_t start, const uint8_t *build_id,
                                                 size_t size)
{
    return swvi_hash_bytes(swvi_hash(0, start), build_id, size) | 1;
}

/*
 * How many of its first bytes count towards the id of an object that has no build ID. Generated
 * libraries often share their path and their sizes, but the first segment has their exported names.
 * It counts only if it is cheap to hash, and holds no code or data that may be changed in memory.
 */
static inline size_t swvi_object_telling_size(const Elf64_Phdr *headers, size_t count)
{
    for (const Elf64_Phdr *header = headers; header < headers + count; header++)
        if (header->p_type == PT_LOAD)
            return !header->p_offset && header->p_flags == PF_R && header->p_filesz <= 2048
                       ? header->p_filesz
                       : 0;
    return 0;
}

/* `first_bytes` are those of the object, in memory or in its file. */
static inline uint64_t swvi_object_id(const swv_module *module, const Elf64_Phdr *headers,
                                      size_t count, const void *first_bytes)
{
    if (module->build_id_size)
        return swvi_object_id_from_build(module->start, module->build_id, module->build_id_size);
    uint64_t id = swvi_hash_bytes(swvi_hash(0, module->start), headers, count * sizeof *headers);
    id = swvi_hash_bytes(id, first_bytes, swvi_object_telling_size(headers, count));
    return swvi_hash_bytes(id, module->path, strlen(module->path)) | 1;
}

/* Tells a file from another build at its path, where the two have no build ID. Never 0. */
static inline uint64_t swvi_file_stamp(const struct stat *status)
{
    uint64_t stamp = swvi_hash(swvi_hash(0, status->st_ino), (uint64_t)status->st_size);
    stamp = swvi_hash(stamp, (uint64_t)status->st_mtim.tv_sec);
    return swvi_hash(stamp, (uint64_t)status->st_mtim.tv_nsec) | 1;
}

/* The result points into the object, and to path. */
static inline void swvi_object_describe(swv_module *module, const Elf64_Phdr *headers, size_t count,
                                        uintptr_t bias, const char *path)
{
    uintptr_t start = UINTPTR_MAX, end = 0;
    for (const Elf64_Phdr *header = headers; header < headers + count; header++) {
        if (header->p_type != PT_LOAD)
            continue;
        start = header->p_vaddr < start ? header->p_vaddr : start;
        end = header->p_vaddr + header->p_memsz > end ? header->p_vaddr + header->p_memsz : end;
    }
    *module = (swv_module){.start = bias + start, .end = bias + end, .bias = bias, .path = path};
    module->build_id =
        swvi_note_find(headers, count, bias, "GNU", NT_GNU_BUILD_ID, &module->build_id_size);
    module->id = swvi_object_id(module, headers, count, (const void *)module->start);
}

#endif
