/* The path of the running program, to which the loader gives no name. */
#ifndef SWV_BASE_PROGRAM_PATH_H
#define SWV_BASE_PROGRAM_PATH_H

#include <limits.h>
#include <link.h>
#include <stdbool.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

/* It is left empty if it is unknown. If the loader was run as a command, /proc names the loader. */
static inline void swvi_program_path(char path[static PATH_MAX])
{
    const char *named = (const char *)getauxval(AT_EXECFN);
    bool was_run_by_loader = !getauxval(AT_BASE) && _r_debug.r_ldbase;
    ssize_t length = was_run_by_loader ? -1 : readlink("/proc/self/exe", path, PATH_MAX - 1);
    if (length < 0 && named) {
        length = (ssize_t)strnlen(named, PATH_MAX - 1);
        memcpy(path, named, (size_t)length);
    }
    path[length < 0 ? 0 : length] = '\0';
}

#endif
