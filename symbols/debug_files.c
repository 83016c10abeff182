#include "symbols/debug_files.h"

#include <dlfcn.h>
#include <elfutils/libdwelf.h>
#include <errno.h>
#include <limits.h>
#include <lzma.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

enum {
    MAX_BUILD_ID = 64,
    MAX_MINI_DEBUG_BYTES = 256 << 20
};

struct search {
    swv_resolver *resolver;
    struct build_id id;
    GElf_Word checksum;        /* from .gnu_debuglink; used if there is no build ID */
    const struct image *other; /* the binary, which must not pass for its own debug file */
    struct image *image;
    const char *found;
};

static bool has_checksum(const struct image *image, GElf_Word expected)
{
    unsigned char bytes[8192];
    uLong sum = 0;
    ssize_t size;
    for (off_t at = 0; (size = pread(image->fd, bytes, sizeof bytes, at)) > 0; at += size)
        sum = crc32(sum, bytes, (uInt)size);
    return sum == expected;
}

static const char *fault_of(const struct search *search)
{
    if (!swvi_image_whole(search->image))
        return "the debug file is cut short or corrupt, and is not used";
    if (search->id.size ? !swvi_same_build_id(search->id, search->image->build_id)
                        : !has_checksum(search->image, search->checksum))
        return "the debug file is from another build, and is not used";
    return NULL;
}

__attribute__((format(printf, 2, 3))) static void try_path(struct search *search,
                                                           const char *format, ...)
{
    if (search->found)
        return;
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    int error = length < PATH_MAX ? swvi_image_open(search->image, path) : -ENAMETOOLONG;
    if (error == -ENOEXEC)
        swvi_resolver_warn(search->resolver, path,
                           "the debug file is not an ELF file, and is not used");
    if (error)
        return;
    bool itself = search->other && swvi_same_file(&search->other->status, &search->image->status);
    const char *fault = itself ? NULL : fault_of(search);
    if (fault)
        swvi_resolver_warn(search->resolver, path, fault);
    if (!fault && !itself)
        search->found = swvi_intern(&search->resolver->pool, path);
    if (!search->found)
        swvi_image_close(search->image);
}

static void try_build_id(struct search *search)
{
    if (search->id.size < 2 || search->id.size > MAX_BUILD_ID)
        return;
    char hex[2 * MAX_BUILD_ID + 1];
    for (size_t i = 0; i < search->id.size; i++)
        snprintf(hex + 2 * i, 3, "%02x", search->id.bytes[i]);
    for (const char *const *root = search->resolver->options.debug_dirs; *root; root++)
        try_path(search, "%s/.build-id/%.2s/%s.debug", *root, hex, hex + 2);
}

/* libdebuginfod is loaded only when it is asked for: it brings a whole HTTP stack with it. */
static void try_debuginfod(struct search *search)
{
    if (search->found || !search->id.size ||
        !(search->resolver->options.flags & SWV_RESOLVE_DEBUGINFOD))
        return;
    const char *servers = getenv("DEBUGINFOD_URLS");
    if (!servers || !*servers) {
        swvi_resolver_warn(search->resolver, "debuginfod", "DEBUGINFOD_URLS names no server");
        return;
    }
    void *library = dlopen("libdebuginfod.so.1", RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    if (!library) {
        swvi_resolver_warn(search->resolver, "debuginfod", "libdebuginfod.so.1 is not installed");
        return;
    }
    void *(*begin)(void) = dlsym(library, "debuginfod_begin");
    int (*find)(void *, const unsigned char *, int, char **) =
        dlsym(library, "debuginfod_find_debuginfo");
    void (*end)(void *) = dlsym(library, "debuginfod_end");
    void *client = begin && find && end ? begin() : NULL;
    if (client) {
        char *path = NULL;
        int fd = find(client, search->id.bytes, (int)search->id.size, &path);
        if (fd >= 0) {
            close(fd);
            try_path(search, "%s", path);
        } else if (fd != -ENOENT) {
            swvi_resolver_warn(search->resolver, "debuginfod", strerror(-fd));
        }
        free(path);
        end(client);
    }
    dlclose(library);
}

/* The folder that really holds a file, with no slash at its end. */
static void folder_of(const char *path, char folder[PATH_MAX])
{
    if (!realpath(path, folder))
        snprintf(folder, PATH_MAX, "%s%s", *path == '/' ? "" : "./", path);
    *strrchr(folder, '/') = 0;
}

const char *swvi_debug_file_open(swv_resolver *resolver, const struct image *binary,
                                 const char *binary_path, struct build_id id, struct image *debug)
{
    struct search search = {resolver, id, .other = binary, .image = debug};
    try_build_id(&search);
    char folder[PATH_MAX];
    folder_of(binary_path, folder);
    const char *link = binary->elf ? dwelf_elf_gnu_debuglink(binary->elf, &search.checksum) : NULL;
    if (link) {
        try_path(&search, "%s/%s", folder, link);
        try_path(&search, "%s/.debug/%s", folder, link);
    }
    const char *name = basename(binary_path);
    for (const char *const *root = resolver->options.debug_dirs; *root; root++) {
        if (link) {
            try_path(&search, "%s%s/%s", *root, folder, link);
            try_path(&search, "%s/%s", *root, link);
        }
        if (id.size) {
            try_path(&search, "%s%s/%s.debug", *root, folder, name);
            try_path(&search, "%s/%s.debug", *root, name);
            try_path(&search, "%s/%s", *root, name);
        }
    }
    try_debuginfod(&search);
    return search.found;
}

const char *swvi_shared_debug_file_open(swv_resolver *resolver, const char *link,
                                        const char *debug_path, struct build_id id,
                                        struct image *shared)
{
    struct search search = {resolver, id, .image = shared};
    try_build_id(&search);
    char folder[PATH_MAX];
    folder_of(debug_path, folder);
    /* A debug package that was unpacked elsewhere keeps its layout below this folder. */
    const char *tail = strstr(link, "/.dwz/");
    for (const char *const *root = resolver->options.debug_dirs; *root; root++)
        try_path(&search, "%s/%s", *root, tail ? tail + 1 : basename(link));
    if (*link == '/')
        try_path(&search, "%s", link);
    try_path(&search, "%s/%s", folder, *link == '/' ? basename(link) : link);
    try_debuginfod(&search);
    return search.found;
}

int swvi_mini_debug_open(const struct image *binary, struct image *mini)
{
    GElf_Shdr header;
    Elf_Data *data = elf_getdata(swvi_image_section(binary, ".gnu_debugdata", &header), NULL);
    if (!data)
        return -ENOENT;
    for (size_t room = 8 * data->d_size + 4096; room <= MAX_MINI_DEBUG_BYTES; room *= 2) {
        uint64_t memory_limit = MAX_MINI_DEBUG_BYTES;
        size_t consumed = 0, size = 0;
        uint8_t *bytes = malloc(room);
        lzma_ret result = lzma_stream_buffer_decode(&memory_limit, 0, NULL, data->d_buf, &consumed,
                                                    data->d_size, bytes, &size, room);
        if (result == LZMA_OK)
            return swvi_image_from_memory(mini, (char *)bytes, size);
        free(bytes);
        if (result != LZMA_BUF_ERROR)
            break;
    }
    return -ENOEXEC;
}
