#include "runtime/agent/obstacle.h"

#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "runtime/signals/system.h"

/* The first two are the kernel's limits. */
enum {
    FIRST_LINE_BYTES = 256,
    MAX_NESTED_SCRIPTS = 5,
    LOADER_PATH_BYTES = 256
};

extern const Elf64_Ehdr __ehdr_start;

/* Nearly every program has the loader that this one has, and then no more need be asked. */
static struct stat own_loader;

__attribute__((constructor)) static void find_own_loader(void)
{
    Dl_info loader;
    if (dladdr((void *)getauxval(AT_BASE), &loader))
        SYSTEM(newfstatat, AT_FDCWD, loader.dli_fname, &own_loader, 0);
}

static bool is_regular(int folder, const char *path, struct stat *status)
{
    return SYSTEM(newfstatat, folder, path, status, 0) == 0 && S_ISREG(status->st_mode);
}

bool swvi_is_runnable(int folder, const char *path)
{
    struct stat status = {0};
    return is_regular(folder, path, &status) && SYSTEM(faccessat, folder, path, X_OK) == 0;
}

static long open_file(int folder, const char *path)
{
    return SYSTEM(openat, folder, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

static bool read_at(long fd, void *bytes, size_t size, uint64_t offset)
{
    return SYSTEM(pread64, fd, bytes, size, offset) == (long)size;
}

/* Finds N in the text that glibc's loader has had for --version since 2.33. Else returns 0. */
static unsigned glibc_minor_version(long fd)
{
    static const char before[] = " release version 2.";
    enum {
        OVERLAP = sizeof before + 3
    };
    char bytes[512] = "";
    for (long offset = 0, count;
         (count = SYSTEM(pread64, fd, bytes, sizeof bytes, offset)) > OVERLAP;
         offset += count - OVERLAP) {
        const char *at = memmem(bytes, (size_t)count - 3, before, sizeof before - 1);
        if (!at)
            continue;
        unsigned minor = 0;
        at += sizeof before - 1;
        for (const char *end = at + 3; at < end && *at >= '0' && *at <= '9'; at++)
            minor = 10 * minor + (unsigned)(*at - '0');
        return minor;
    }
    return 0;
}

static uint8_t version_obstacle(long loader_fd)
{
    return glibc_minor_version(loader_fd) >= __GLIBC_MINOR__ ? OBSTACLE_NONE : OBSTACLE_C_LIBRARY;
}

static bool is_own_loader(const struct stat *status)
{
    return status->st_dev == own_loader.st_dev && status->st_ino == own_loader.st_ino;
}

static uint8_t loader_obstacle(long program_fd, const Elf64_Phdr *segment)
{
    char path[LOADER_PATH_BYTES] = "";
    if (segment->p_filesz >= sizeof path ||
        !read_at(program_fd, path, segment->p_filesz, segment->p_offset))
        return OBSTACLE_C_LIBRARY;
    if (strncmp(basename(path), "ld-musl-", strlen("ld-musl-")) == 0)
        return OBSTACLE_MUSL;
    struct stat status = {0};
    if (!is_regular(AT_FDCWD, path, &status) || is_own_loader(&status))
        return OBSTACLE_NONE;
    long fd = open_file(AT_FDCWD, path);
    if (fd < 0)
        return OBSTACLE_C_LIBRARY;
    uint8_t kind = version_obstacle(fd);
    SYSTEM(close, fd);
    return kind;
}

static bool has_library_name(long fd, const Elf64_Phdr *dynamic)
{
    Elf64_Dyn entry = {0};
    for (uint64_t at = 0; at < dynamic->p_filesz; at += sizeof entry)
        if (!read_at(fd, &entry, sizeof entry, dynamic->p_offset + at) || entry.d_tag == DT_NULL ||
            entry.d_tag == DT_SONAME)
            break;
    return entry.d_tag == DT_SONAME;
}

static uint8_t format_obstacle(long fd, const Elf64_Ehdr *header, const struct stat *status)
{
    if (header->e_machine == EM_386 && __ehdr_start.e_machine == EM_X86_64)
        return OBSTACLE_I386;
    if (header->e_machine != __ehdr_start.e_machine || header->e_ident[EI_CLASS] != ELFCLASS64)
        return OBSTACLE_ARCHITECTURE;
    Elf64_Phdr segment = {0}, dynamic = {0};
    for (size_t i = 0; i < header->e_phnum; i++) {
        if (!read_at(fd, &segment, sizeof segment, header->e_phoff + i * sizeof segment))
            return OBSTACLE_NONE;
        if (segment.p_type == PT_INTERP)
            return loader_obstacle(fd, &segment);
        if (segment.p_type == PT_DYNAMIC)
            dynamic = segment;
    }
    /* A loader that is run as a program names no loader either, but it has a name as a library. */
    if (!has_library_name(fd, &dynamic))
        return OBSTACLE_STATIC;
    return is_own_loader(status) ? OBSTACLE_NONE : version_obstacle(fd);
}

/* fd is negative for a file that cannot be read. */
static bool may_gain_privileges(long fd)
{
    struct statfs mount = {0};
    SYSTEM(fstatfs, fd, &mount);
    return !(mount.f_flags & ST_NOSUID) && SYSTEM(prctl, PR_GET_NO_NEW_PRIVS) != 1;
}

/* The loader preloads nothing of ours into a program that has more rights than its user. */
static uint8_t privilege_obstacle(long fd, const struct stat *status)
{
    long user = SYSTEM(getuid), group = SYSTEM(getgid);
    bool sets_user = (status->st_mode & S_ISUID) && may_gain_privileges(fd);
    bool sets_group =
        (status->st_mode & S_ISGID) && (status->st_mode & S_IXGRP) && may_gain_privileges(fd);
    if ((sets_user ? status->st_uid : SYSTEM(geteuid)) != user)
        return sets_user ? OBSTACLE_SETUID : OBSTACLE_EFFECTIVE_IDS;
    if ((sets_group ? status->st_gid : SYSTEM(getegid)) != group)
        return sets_group ? OBSTACLE_SETGID : OBSTACLE_EFFECTIVE_IDS;
    if (user != 0 && SYSTEM(fgetxattr, fd, "security.capability") > 0 && may_gain_privileges(fd))
        return OBSTACLE_CAPABILITIES;
    return OBSTACLE_NONE;
}

union file_start {
    Elf64_Ehdr header;
    char line[FIRST_LINE_BYTES + 1];
};

/* Fills `start`, which `path` may point into. A script has no obstacle of its own. */
static uint8_t file_obstacle(int folder, const char *path, union file_start *start)
{
    struct stat status = {0};
    bool exists = is_regular(folder, path, &status);
    long fd = exists ? open_file(folder, path) : -1;
    memset(start, 0, sizeof *start);
    if (!exists)
        return OBSTACLE_NONE;
    SYSTEM(pread64, fd, start, FIRST_LINE_BYTES, 0);
    bool is_elf = memcmp(start->header.e_ident, ELFMAG, SELFMAG) == 0;
    uint8_t kind = is_elf || fd < 0 ? privilege_obstacle(fd, &status) : OBSTACLE_NONE;
    if (is_elf && kind == OBSTACLE_NONE)
        kind = format_obstacle(fd, &start->header, &status);
    if (fd >= 0)
        SYSTEM(close, fd);
    return kind;
}

struct swvi_obstacle swvi_obstacle_find(int folder, const char *path)
{
    union file_start start;
    struct swvi_obstacle found = {.kind = file_obstacle(folder, path, &start)};
    for (int i = 0; i < MAX_NESTED_SCRIPTS && strncmp(start.line, "#!", 2) == 0; i++) {
        char *interpreter = start.line + 2 + strspn(start.line + 2, " \t");
        interpreter[strcspn(interpreter, " \t\n")] = '\0';
        found.kind = file_obstacle(*interpreter == '/' ? AT_FDCWD : folder, interpreter, &start);
        found.in_interpreter = true;
    }
    return found;
}
