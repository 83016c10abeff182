/*
 * mremap can make a file's mapping longer, and so shows the parts that the loader did not map. With
 * MREMAP_DONTUNMAP it gives us a mapping of our own to lengthen. That takes the page away from the
 * old mapping, which reads it from the file again at its next use.
 */
#include "base/mapped_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/arch.h"
#include "base/util.h"

#define CALL(name, a, b, c, d) \
    swvi_syscall(SYS_##name, (long)(a), (long)(b), (long)(c), (long)(d), 0, 0)

#define READ_PAGES_IN 22 /* MADV_POPULATE_READ */
#define LARGEST_FILE ((size_t)1 << 30)

/* The flags of a page in /proc/self/pagemap. */
#define PAGE_IS_PRESENT (UINT64_C(1) << 63)
#define PAGE_IS_FILES_OWN (UINT64_C(1) << 61)

/*
 * Whether the mapping loses nothing with its page. A page that was relocated or patched is no
 * longer the file's. And the move would unlock a locked mapping, for which msync fails.
 */
static bool can_spare_page(uintptr_t start, size_t page)
{
    uint64_t flags = 0, wanted = PAGE_IS_PRESENT | PAGE_IS_FILES_OWN;
    long fd = CALL(openat, AT_FDCWD, "/proc/self/pagemap", O_RDONLY | O_CLOEXEC, 0);
    if (fd < 0)
        return false;
    CALL(madvise, start, page, READ_PAGES_IN, 0);
    CALL(pread64, fd, &flags, sizeof flags, start / page * sizeof flags);
    CALL(close, fd, 0, 0, 0);
    return (flags & wanted) == wanted && CALL(msync, start, page, MS_INVALIDATE, 0) == 0;
}

/* qemu-user accepts MREMAP_DONTUNMAP and then forgets the old mapping, so try it on a new page. */
static bool move_keeps_mapping(size_t page)
{
    long old = swvi_syscall(SYS_mmap, 0, (long)page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (old < 0)
        return false;
    long moved = CALL(mremap, old, page, page, MREMAP_MAYMOVE | MREMAP_DONTUNMAP);
    /* A page of zeros is an empty path, and one that is gone gives EFAULT. */
    bool is_kept = CALL(openat, AT_FDCWD, old, O_RDONLY | O_CLOEXEC, 0) == -ENOENT;
    if (is_kept)
        CALL(munmap, old, page, 0, 0);
    if (moved >= 0)
        CALL(munmap, moved, page, 0, 0);
    return is_kept && moved >= 0;
}

/* A write past the limit would raise SIGXFSZ. */
static size_t largest_copy(void)
{
    struct rlimit limit = {0};
    CALL(prlimit64, 0, RLIMIT_FSIZE, 0, &limit);
    return limit.rlim_cur < LARGEST_FILE ? limit.rlim_cur : LARGEST_FILE;
}

/* The kernel's read stops at the end of the file, where a load of ours would fault. */
static bool write_until_end(long fd, long *view, size_t *size)
{
    for (size_t done = 0, most = largest_copy(); *size < most;) {
        long written = CALL(write, fd, *view + (long)done, *size - done, 0);
        if (written <= 0)
            return done && written == -EFAULT;
        done += (size_t)written;
        if (done < *size)
            continue;
        long longer = CALL(mremap, *view, *size, 2 * *size, MREMAP_MAYMOVE);
        if (longer < 0)
            break;
        *view = longer;
        *size *= 2;
    }
    return false;
}

int swvi_mapped_file_copy(uintptr_t start)
{
    size_t size = getauxval(AT_PAGESZ);
    if (!can_spare_page(start, size) || !move_keeps_mapping(size))
        return -ENOENT;
    long view = CALL(mremap, start, size, size, MREMAP_MAYMOVE | MREMAP_DONTUNMAP);
    if (view < 0)
        return (int)view;
    long fd = CALL(memfd_create, "stackweave-copy", MFD_CLOEXEC, 0, 0);
    if (fd >= 0 && !write_until_end(fd, &view, &size)) {
        CALL(close, fd, 0, 0, 0);
        fd = -EIO;
    }
    CALL(munmap, view, size, 0, 0);
    return (int)fd;
}
