#include "cli/preload.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/debug_file.h"
#include "cli/cli.h"
#include "runtime/agent/protocol.h"

/* `folder` gets <libdir>/stackweave, if the file with this relative name can be read there. */
static int find_folder(const char *name, char folder[PATH_MAX])
{
    char self[PATH_MAX], wanted[2 * PATH_MAX];
    if (!realpath("/proc/self/exe", self)) {
        swvi_error("cannot find where stackweave is installed: /proc/self/exe: %s",
                   strerror(errno));
        return SWVI_EXIT_FAILURE;
    }
    *strrchr(self, '/') = 0;
    snprintf(wanted, sizeof wanted, "%s/%s", self, PRIVATE_LIB_DIR);
    if (realpath(wanted, folder)) {
        snprintf(wanted, sizeof wanted, "%s/%s", folder, name);
        if (access(wanted, R_OK) == 0)
            return 0;
    }
    swvi_error("the installation is incomplete: %s: %s", wanted, strerror(errno));
    return SWVI_EXIT_FAILURE;
}

static int check_length(const char *folder, int length)
{
    if (length >= PATH_MAX)
        swvi_error("the installation is incomplete: %s: %s", folder, strerror(ENAMETOOLONG));
    return length >= PATH_MAX ? SWVI_EXIT_FAILURE : 0;
}

int swvi_private_file(const char *name, char path[PATH_MAX])
{
    char folder[PATH_MAX];
    int status = find_folder(name, folder);
    return status ? status : check_length(folder, snprintf(path, PATH_MAX, "%s/%s", folder, name));
}

/* The path is one for the loader, with PLATFORM_FOLDER in it. */
static int find_library(const char *name, char path[PATH_MAX])
{
    char folder[PATH_MAX], relative[NAME_MAX];
    snprintf(relative, sizeof relative, "%s/%s", ARCH_FOLDER, name);
    if (find_folder(relative, folder))
        return SWVI_EXIT_FAILURE;
    return check_length(folder,
                        snprintf(path, PATH_MAX, "%s/%s/%s", folder, PLATFORM_FOLDER, name));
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
