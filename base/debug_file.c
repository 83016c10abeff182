/* The places and the checks are those of symbols/debug_files.c, which the core cannot link. */
#include "base/debug_file.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/descriptors.h"

#define SYSTEM_DEBUG_DIR "/usr/lib/debug"

struct search {
    struct swvi_binary_files *files;
    swvi_debug_file_judge *judge;
    char hex[2 * MAX_BUILD_ID + 1]; /* the build ID, or "" */
    char *link;                     /* the name in .gnu_debuglink, or NULL */
    uint32_t checksum;
    bool is_over;
    const char *name;
    char folder[PATH_MAX];
};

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
        return has_checksum(debug, search->checksum);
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
    bool serves = search->judge(&files->debug);
    bool is_complete = files->build_id_size && swvi_elf_file_section(&files->debug, ".debug_info");
    search->is_over = (serves || is_complete) && is_of_same_build(search, &files->debug);
    if (!search->is_over || !serves)
        swvi_elf_file_close(&files->debug);
}

static void spell_build_id(struct search *search)
{
    const struct swvi_binary_files *files = search->files;
    if (files->build_id_size < 2 || files->build_id_size > MAX_BUILD_ID)
        return;
    for (size_t i = 0; i < files->build_id_size; i++) {
        search->hex[2 * i] = "0123456789abcdef"[files->build_id[i] >> 4];
        search->hex[2 * i + 1] = "0123456789abcdef"[files->build_id[i] & 15];
    }
}

static void try_build_id(struct search *search, int length, const char *root)
{
    if (*search->hex)
        try_path(search, "%.*s/.build-id/%.2s/%s.debug", length, root, search->hex,
                 search->hex + 2);
}

/* No server is asked, but a file that has been fetched before is used. */
static void try_debuginfod_cache(struct search *search)
{
    const char *root;
    if (!*search->hex)
        return;
    if ((root = secure_getenv("DEBUGINFOD_CACHE_PATH")))
        try_path(search, "%s/%s/debuginfo", root, search->hex);
    else if ((root = secure_getenv("XDG_CACHE_HOME")))
        try_path(search, "%s/debuginfod_client/%s/debuginfo", root, search->hex);
    else if ((root = secure_getenv("HOME")))
        try_path(search, "%s/.cache/debuginfod_client/%s/debuginfo", root, search->hex);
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
    char *slash = strrchr(search->folder, '/');
    *slash = 0;
    search->name = *path ? basename(path) : slash + 1;
}

void swvi_debug_file_find(struct swvi_binary_files *files, const char *path,
                          swvi_debug_file_judge *judge)
{
    files->debug = (struct swvi_elf_file){.fd = -1};
    if (judge(&files->binary) || swvi_elf_file_section(&files->binary, ".debug_info"))
        return;
    struct search *search = calloc(1, sizeof *search);
    if (!search)
        return;
    search->files = files;
    search->judge = judge;
    spell_build_id(search);
    try_each_root(search, try_build_id);
    if (!search->is_over) {
        read_link(search);
        find_folder(search, path);
        if (search->link) {
            try_path(search, "%s/%s", search->folder, search->link);
            try_path(search, "%s/.debug/%s", search->folder, search->link);
        }
        try_each_root(search, try_names);
        try_debuginfod_cache(search);
    }
    free(search->link);
    free(search);
}
