#include "cli/program.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/cli.h"

static int why_not_runnable(const char *path)
{
    struct stat status;
    if (stat(path, &status))
        return errno;
    if (S_ISDIR(status.st_mode))
        return EISDIR;
    return access(path, X_OK) ? errno : 0;
}

static int search_path(const char *name, char path[PATH_MAX])
{
    if (strchr(name, '/'))
        return snprintf(path, PATH_MAX, "%s", name) < PATH_MAX ? why_not_runnable(path)
                                                               : ENAMETOOLONG;
    const char *folder = getenv("PATH");
    int error = ENOENT;
    for (folder = folder ? folder : "/bin:/usr/bin";; folder++) {
        int length = (int)strcspn(folder, ":");
        if (snprintf(path, PATH_MAX, "%.*s/%s", length ? length : 1, length ? folder : ".", name) <
            PATH_MAX) {
            int found = why_not_runnable(path);
            if (!found)
                return 0;
            if (found == EACCES && access(path, F_OK) == 0)
                error = found;
        }
        folder += length;
        if (!*folder)
            return error;
    }
}

int swvi_program_find(const char *name, char path[PATH_MAX], struct swvi_obstacle *obstacle)
{
    int error = search_path(name, path);
    if (!error) {
        *obstacle = swvi_obstacle_find(AT_FDCWD, path);
        return 0;
    }
    bool searched = error == ENOENT && !strchr(name, '/');
    swvi_error("cannot run '%s': %s", name, searched ? "command not found" : strerror(error));
    return error == ENOENT ? SWVI_EXIT_NOT_FOUND : SWVI_EXIT_CANNOT_RUN;
}

bool swvi_program_interpreter(char path[PATH_MAX])
{
    char line[256], found[PATH_MAX], *rest;
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    bool script = fgets(line, sizeof line, file) && strncmp(line, "#!", 2) == 0;
    fclose(file);
    const char *word = script ? strtok_r(line + 2, " \t\r\n", &rest) : NULL;
    if (word && strcmp(basename(word), "env") == 0) {
        do
            word = strtok_r(NULL, " \t\r\n", &rest);
        while (word && (*word == '-' || strchr(word, '=')));
    }
    if (!word || search_path(word, found))
        return false;
    memcpy(path, found, PATH_MAX);
    return true;
}

const char *swvi_obstacle_text(struct swvi_obstacle obstacle)
{
    static const char *const reasons[OBSTACLE_KINDS] = {
        [OBSTACLE_NONE] = "did not load the agent",
        [OBSTACLE_STATIC] = "is statically linked; link it dynamically, or link the stackweave "
                            "library into it",
        [OBSTACLE_MUSL] = "is linked with musl, and the agent needs glibc",
        [OBSTACLE_I386] = "is a 32-bit program",
        [OBSTACLE_ARCHITECTURE] = "is built for another architecture than stackweave",
        [OBSTACLE_C_LIBRARY] = "uses an older glibc than stackweave was built with, or another C "
                               "library",
        [OBSTACLE_SETUID] = "is setuid; run as its owner, or use a copy without the bit",
        [OBSTACLE_SETGID] = "is setgid; use a copy without the bit",
        [OBSTACLE_CAPABILITIES] = "has file capabilities; use a copy",
        [OBSTACLE_EFFECTIVE_IDS] = "was started with an effective user or group that is not the "
                                   "real one",
        [OBSTACLE_UNREADABLE_AGENT] = "cannot read the agent's file, as its user or in its root "
                                      "folder",
    };
    static char text[160];
    snprintf(text, sizeof text, "%s %s", obstacle.in_interpreter ? "its interpreter" : "it",
             reasons[obstacle.kind < OBSTACLE_KINDS ? obstacle.kind : OBSTACLE_NONE]);
    return text;
}
