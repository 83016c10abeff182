/*
 * perf's two files. Each is opened for one record and closed again: hosts close descriptors that
 * they do not know, and a fork child needs files of its own.
 */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <stackweave/vm.h>

#include "base/clock.h"
#include "base/memory.h"
#include "jitreg/jitdump.h"
#include "jitreg/lineage.h"
#include "jitreg/lookup.h"
#include "jitreg/publish/tools.h"
#include ARCH_HEADER(jitreg, machine.h)

/* The files' names are predictable, so another user may have put a link or a file there first. */
static int open_own_file(const char *path)
{
    int fd = open(path, O_RDWR | O_CREAT | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
    if (fd < 0)
        return -errno;
    struct stat file;
    if (fstat(fd, &file) == 0 && S_ISREG(file.st_mode) && file.st_nlink == 1 &&
        file.st_uid == geteuid())
        return fd;
    close(fd);
    return -EPERM;
}

/* All or nothing, because a torn record would spoil those after it. */
static int append(int fd, const void *bytes, size_t size)
{
    /* At the limit on a file's size, a write would end the host by SIGXFSZ. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 &&
        (rlim_t)lseek(fd, 0, SEEK_END) + size > limit.rlim_cur)
        return -EFBIG;
    ssize_t written = write(fd, bytes, size);
    if (written < 0)
        return -errno;
    if ((size_t)written == size)
        return 0;
    return ftruncate(fd, lseek(fd, 0, SEEK_CUR) - written) ? -errno : -ENOSPC;
}

int swvi_perf_map_add(const swv_code *code)
{
    char path[64], line[64 + SWV_MAX_NAME];
    snprintf(path, sizeof path, PERF_MAP_FOLDER "/" PERF_MAP_NAME, (uint32_t)getpid());
    int length = snprintf(line, sizeof line, "%" PRIxPTR " %" PRIxPTR " %s\n", code->range.start,
                          code->range.end - code->range.start, swvi_published_name(code));
    for (int i = 0; i < length - 1; i++)
        if (line[i] == '\n')
            line[i] = ' ';
    int fd = open_own_file(path);
    if (fd < 0)
        return fd;
    int error = append(fd, line, (size_t)length);
    close(fd);
    return error;
}

static int begin_dump(int fd)
{
    struct dump_header header = {.magic = JITDUMP_MAGIC,
                                 .version = 1,
                                 .size = sizeof header,
                                 .machine = MACHINE_ELF,
                                 .pid = (uint32_t)getpid(),
                                 .time = swvi_clock_ns(CLOCK_MONOTONIC)};
    int error = ftruncate(fd, 0) ? -errno : append(fd, &header, sizeof header);
    if (error)
        return error;
    /* perf learns of the file by seeing it mapped as code. */
    void *marker = mmap(NULL, sizeof header, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);
    return marker == MAP_FAILED ? -errno : 0;
}

static int open_dump(void)
{
    static pid_t begun_by;
    const char *folder = secure_getenv("JITDUMPDIR");
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/" JITDUMP_NAME, folder && *folder ? folder : "/tmp",
                 (uint32_t)getpid()) >= (int)sizeof path)
        return -ENAMETOOLONG;
    int fd = open_own_file(path);
    if (fd < 0 || (begun_by == getpid() && lseek(fd, 0, SEEK_END) > 0))
        return fd;
    int error = begin_dump(fd);
    begun_by = error ? 0 : getpid();
    if (error)
        close(fd);
    return error ? error : fd;
}

static void put_line(struct swvi_byte_sink *out, const swv_code *code, uintptr_t address)
{
    swv_vm_frame frame;
    swvi_code_frame(code, address, &(uint32_t){0}, &frame);
    const char *source = frame.source ? frame.source : swvi_published_name(code);
    struct dump_line line = {.address = address, .line = frame.line};
    swvi_put(out, &line, sizeof line);
    swvi_put(out, source, strlen(source) + 1);
}

/* perf ends the table at its last entry, so the last line is given again at the code's end. */
static void put_lines(struct swvi_byte_sink *out, const swv_code *code)
{
    for (uint32_t i = 0; i < code->line_count; i++)
        put_line(out, code, code->range.start + code->lines[i].code_offset);
    put_line(out, code, code->range.end);
}

/* Leaves room for the code at the end. */
static void put_records(struct swvi_byte_sink *out, const swv_code *code, uint64_t index,
                        struct swvi_fde_index *fdes)
{
    uintptr_t start = code->range.start, length = code->range.end - start;
    if (code->line_count) {
        struct swvi_byte_sink count = {.size = sizeof(struct dump_lines)};
        put_lines(&count, code);
        struct dump_lines lines = {
            {DUMP_LINES, (uint32_t)count.size, swvi_clock_ns(CLOCK_MONOTONIC)},
            start,
            code->line_count + 1};
        swvi_put(out, &lines, sizeof lines);
        put_lines(out, code);
    }
    if (code->publication->fde_count)
        swvi_jitdump_put_unwind(out, code, swvi_clock_ns(CLOCK_MONOTONIC), fdes);
    const char *name = swvi_published_name(code);
    size_t name_size = strlen(name) + 1;
    struct dump_code load = {
        {DUMP_CODE, (uint32_t)(sizeof load + name_size + length), swvi_clock_ns(CLOCK_MONOTONIC)},
        .pid = (uint32_t)getpid(),
        .tid = (uint32_t)gettid(),
        .mapped_at = start,
        .address = start,
        .length = length,
        .index = index};
    swvi_put(out, &load, sizeof load);
    swvi_put(out, name, name_size);
    swvi_put(out, NULL, length);
}

static int add_to_dump(const swv_code *code, struct swvi_fde_index *fdes)
{
    static uint64_t index;
    struct swvi_byte_sink out = {0};
    put_records(&out, code, index, fdes);
    out = (struct swvi_byte_sink){.data = malloc(out.size)};
    if (!out.data)
        return -ENOMEM;
    size_t length = code->range.end - code->range.start;
    int fd = open_dump(), error = fd;
    if (fd >= 0) {
        put_records(&out, code, index++, fdes);
        /* Code may be mapped for execution alone. */
        bool read = swvi_read(&(struct swvi_memory){0}, out.data + out.size - length,
                              code->range.start, length);
        error = read ? append(fd, out.data, out.size) : -EFAULT;
        close(fd);
    }
    free(out.data);
    return error;
}

int swvi_jitdump_add(const swv_code *code)
{
    struct swvi_fde_index *fdes = calloc(code->publication->fde_count + 1, sizeof *fdes);
    int error = fdes ? add_to_dump(code, fdes) : -ENOMEM;
    free(fdes);
    return error;
}
