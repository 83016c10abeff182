#include "cli/preload.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/cli.h"
#include "native/indexing/debug_frame.h"
#include "runtime/agent/protocol.h"

/* The path is one for the loader, with PLATFORM_FOLDER in it. */
static int find_library(const char *name, char path[PATH_MAX])
{
    char self[PATH_MAX], folder[PATH_MAX], wanted[2 * PATH_MAX];
    if (!realpath("/proc/self/exe", self)) {
        swvi_error("cannot find where stackweave is installed: /proc/self/exe: %s",
                   strerror(errno));
        return SWVI_EXIT_FAILURE;
    }
    *strrchr(self, '/') = 0;
    snprintf(wanted, sizeof wanted, "%s/%s", self, PRIVATE_LIB_DIR);
    if (realpath(wanted, folder)) {
        snprintf(wanted, sizeof wanted, "%s/%s/%s", folder, ARCH_FOLDER, name);
        errno = ENAMETOOLONG;
        if (snprintf(path, PATH_MAX, "%s/%s/%s", folder, PLATFORM_FOLDER, name) < PATH_MAX &&
            access(wanted, R_OK) == 0)
            return 0;
    }
    swvi_error("the installation is incomplete: %s: %s", wanted, strerror(errno));
    return SWVI_EXIT_FAILURE;
}

/* Adds to the end of a list in the environment, so that what the user put there comes first. */
static int append_variable(const char *name, const char *item, size_t length)
{
    const char *old = getenv(name);
    char *value;
    bool has_old = old && *old;
    if (asprintf(&value, "%s%s%.*s", has_old ? old : "", has_old ? ":" : "", (int)length, item) < 0)
        return -1;
    int result = setenv(name, value, 1);
    free(value);
    return result;
}

int swvi_preload(const char *name)
{
    char path[PATH_MAX];
    if (find_library(name, path))
        return SWVI_EXIT_FAILURE;
    if (strchr(path, ':')) {
        swvi_error("cannot preload '%s': the loader takes no path with a colon in it", path);
        return SWVI_EXIT_FAILURE;
    }
    /* A space ends an entry of LD_PRELOAD, but not one of LD_LIBRARY_PATH. */
    const char *entry = strchr(path, ' ') ? basename(path) : path;
    if ((entry != path && append_variable("LD_LIBRARY_PATH", path, (size_t)(entry - path) - 1)) ||
        append_variable("LD_PRELOAD", entry, strlen(entry)) ||
        append_variable("ASAN_OPTIONS", ASAN_OPTION, strlen(ASAN_OPTION))) {
        swvi_error("cannot set the environment: %s", strerror(errno));
        return SWVI_EXIT_FAILURE;
    }
    return 0;
}

void swvi_export_debug_dirs(const char *const *folders)
{
    for (; folders && *folders; folders++) {
        const char *earlier = getenv(DEBUG_DIRS_VARIABLE);
        char real[PATH_MAX], *list;
        if (!realpath(*folders, real) ||
            asprintf(&list, "%s%s%s", earlier ? earlier : "", earlier ? ":" : "", real) < 0)
            continue;
        setenv(DEBUG_DIRS_VARIABLE, list, 1);
        free(list);
    }
}
