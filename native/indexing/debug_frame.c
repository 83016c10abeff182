/* The places and the checks are those of symbols/debug_files.c, which the core cannot link. */
#include "native/indexing/debug_frame.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/descriptors.h"

#define SYSTEM_DEBUG_DIR "/usr/lib/debug"

struct search {
    struct swvi_binary_files *files;
    char *link; /* the name in .gnu_debuglink, or NULL */
    uint32_t checksum;
    bool is_over;
    const char *name;
    char folder[PATH_MAX];
};

/*
 * Go's .debug_frame says neither where the frame pointer is saved nor that a function has changed
 * stacks, so it would lead to false frames. Go keeps frame pointers, which serve better.
 */
static const Elf64_Shdr *debug_frame_of(const struct swvi_elf_file *file)
{
    const Elf64_Shdr *section = swvi_elf_file_section(file, ".debug_frame");
    if (!section)
        section = swvi_elf_file_section(file, ".zdebug_frame");
    bool is_usable = section && section->sh_type != SHT_NOBITS && !swvi_elf_file_is_go(file);
    return is_usable ? section : NULL;
}

static bool has_checksum(const struct swvi_elf_file *file, uint32_t expected)
{
    uint32_t table[256], crc = UINT32_MAX;
    for (uint32_t i = 0; i < ARRAY_LENGTH(table); i++) {
        table[i] = i;
        for (int bit = 0; bit < 8; bit++)
            table[i] = table[i] >> 1 ^ (table[i] & 1 ? 0xedb88320 : 0);
    }
    uint8_t block[4096];
    for (uint64_t at = 0, part; at < file->size; at += part) {
        part = file->size - at < sizeof block ? file->size - at : sizeof block;
        if (!swvi_elf_file_read(file, at, block, part))
            return false;
        for (size_t i = 0; i < part; i++)
            crc = crc >> 8 ^ table[(crc ^ block[i]) & 0xff];
    }
    return ~crc == expected;
}

static bool is_of_same_build(const struct search *search, const struct swvi_elf_file *debug)
{
    const struct swvi_binary_files *files = search->files;
    uint8_t id[MAX_BUILD_ID];
    if (!files->build_id_size)
        return debug_frame_of(debug) && has_checksum(debug, search->checksum);
    return swvi_elf_file_build_id(debug, id) == files->build_id_size &&
           memcmp(id, files->build_id, files->build_id_size) == 0;
}

__attribute__((format(printf, 2, 3))) static void try_path(struct search *search,
                                                           const char *format, ...)
{
    struct swvi_binary_files *files = search->files;
    if (search->is_over)
        return;
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(files->debug_path, sizeof files->debug_path, format, arguments);
    va_end(arguments);
    if (length >= PATH_MAX || !swvi_elf_file_open(&files->debug, files->debug_path))
        return;
    /* A stripped copy of the binary has the right build ID too, and must not end the search. */
    bool has_frames = debug_frame_of(&files->debug);
    search->is_over = (has_frames || swvi_elf_file_section(&files->debug, ".debug_info")) &&
                      is_of_same_build(search, &files->debug);
    if (!search->is_over || !has_frames)
        swvi_elf_file_close(&files->debug);
}

static void try_build_id(struct search *search, int length, const char *root)
{
    const struct swvi_binary_files *files = search->files;
    char hex[2 * MAX_BUILD_ID + 1];
    if (files->build_id_size < 2 || files->build_id_size > MAX_BUILD_ID)
        return;
    for (size_t i = 0; i < files->build_id_size; i++) {
        hex[2 * i] = "0123456789abcdef"[files->build_id[i] >> 4];
        hex[2 * i + 1] = "0123456789abcdef"[files->build_id[i] & 15];
    }
    hex[2 * files->build_id_size] = 0;
    try_path(search, "%.*s/.build-id/%.2s/%s.debug", length, root, hex, hex + 2);
}

static void try_names(struct search *search, int length, const char *root)
{
    if (search->link) {
        try_path(search, "%.*s%s/%s", length, root, search->folder, search->link);
        try_path(search, "%.*s/%s", length, root, search->link);
    }
    if (search->files->build_id_size) {
        try_path(search, "%.*s%s/%s.debug", length, root, search->folder, search->name);
        try_path(search, "%.*s/%s.debug", length, root, search->name);
        try_path(search, "%.*s/%s", length, root, search->name);
    }
}

static void try_each_root(struct search *search, void (*try)(struct search *, int, const char *))
{
    for (const char *root = secure_getenv(DEBUG_DIRS_VARIABLE); root && *root;) {
        size_t length = strcspn(root, ":");
        if (length)
            try(search, (int)length, root);
        root += length + (root[length] == ':');
    }
    try(search, sizeof SYSTEM_DEBUG_DIR - 1, SYSTEM_DEBUG_DIR);
}

/* The section has a name, padding to a multiple of four bytes, and the debug file's checksum. */
static void read_link(struct search *search)
{
    const struct swvi_elf_file *binary = &search->files->binary;
    size_t size;
    char *link =
        swvi_elf_file_contents(binary, swvi_elf_file_section(binary, ".gnu_debuglink"), &size);
    size_t checksum_at = link ? (strlen(link) + 4) / 4 * 4 : 0;
    if (link && checksum_at + sizeof search->checksum <= size) {
        memcpy(&search->checksum, link + checksum_at, sizeof search->checksum);
        search->link = link;
    } else {
        free(link);
    }
}

/* The kernel knows the real path of an open file, and tells it in one call. */
static void find_folder(struct search *search, const char *path)
{
    char link[40];
    snprintf(link, sizeof link, "/proc/thread-self/fd/%d", search->files->binary.fd);
    if (!swvi_may_make_rare_calls() ||
        readlink(link, search->folder, sizeof search->folder - 1) <= 0 || *search->folder != '/')
        snprintf(search->folder, sizeof search->folder, "%s%s", *path == '/' ? "" : "./", path);
    search->name = basename(path);
    *strrchr(search->folder, '/') = 0;
}

void swvi_debug_frame_find(struct swvi_binary_files *files, const char *path)
{
    files->debug = (struct swvi_elf_file){.fd = -1};
    if (debug_frame_of(&files->binary) || swvi_elf_file_section(&files->binary, ".debug_info"))
        return;
    struct search *search = calloc(1, sizeof *search);
    if (!search)
        return;
    search->files = files;
    try_each_root(search, try_build_id);
    if (!search->is_over) {
        read_link(search);
        find_folder(search, path);
        if (search->link) {
            try_path(search, "%s/%s", search->folder, search->link);
            try_path(search, "%s/.debug/%s", search->folder, search->link);
        }
        try_each_root(search, try_names);
    }
    free(search->link);
    free(search);
}

int swvi_debug_frame_index(const struct swvi_binary_files *files, uintptr_t bias,
                           struct swvi_fde_index *index)
{
    const struct swvi_elf_file *file = files->debug.fd >= 0 ? &files->debug : &files->binary;
    const Elf64_Shdr *header = debug_frame_of(file);
    struct swvi_section section = {.address = bias, .is_debug_frame = true, .has_our_index = true};
    *index = (struct swvi_fde_index){0};
    section.data = swvi_elf_file_contents(file, header, &section.size);
    if (!section.data)
        return header ? -EBADMSG : -ENOENT;
    struct swvi_code_range *code;
    size_t count = swvi_elf_file_code(file, bias, &code);
    swvi_fde_index_build(index, &section, 0, code, count);
    free(code);
    return 0;
}
