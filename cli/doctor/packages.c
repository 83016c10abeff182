/* Where the user of a packaged program gets its debug files. */
#include <argz.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/doctor/checks.h"
#include "cli/doctor/say.h"

/* A package may list a file under /lib or /bin, though that is now a link into /usr. */
static void add_spellings(struct swvi_paths *words, const char *path)
{
    char real[PATH_MAX];
    if (!realpath(path, real) || strpbrk(real, "*?[\\")) /* dpkg would take it for a pattern */
        return;
    argz_add(&words->text, &words->size, real);
    if (strncmp(real, "/usr/", 5) == 0)
        argz_add(&words->text, &words->size, real + 4);
}

/* The environment is empty, so that the command gets no agent. Returns its output, or NULL. */
static FILE *start_command(struct swvi_paths words, pid_t *child)
{
    int ends[2];
    char **arguments = calloc(argz_count(words.text, words.size) + 1, sizeof *arguments);
    if (!arguments || !words.size || pipe2(ends, O_CLOEXEC)) {
        free(arguments);
        return NULL;
    }
    argz_extract(words.text, words.size, arguments);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    int error = posix_spawnp(child, arguments[0], &actions, NULL, arguments, (char *[]){NULL});
    posix_spawn_file_actions_destroy(&actions);
    free(arguments);
    close(ends[1]);
    FILE *output = error ? NULL : fdopen(ends[0], "r");
    if (!output)
        close(ends[0]);
    return output;
}

static void add_once(struct swvi_paths *names, const char *name)
{
    for (char *other = NULL; (other = argz_next(names->text, names->size, other));)
        if (strcmp(other, name) == 0)
            return;
    argz_add(&names->text, &names->size, name);
}

/* The Debian packages that hold the binaries, with spaces between them, from malloc; or NULL. */
static char *find_packages(struct swvi_paths binaries)
{
    struct swvi_paths words = {0}, names = {0};
    argz_create_sep("dpkg-query --search", ' ', &words.text, &words.size);
    for (char *path = NULL; (path = argz_next(binaries.text, binaries.size, path));)
        add_spellings(&words, path);
    pid_t child;
    FILE *output = start_command(words, &child);
    free(words.text);
    if (!output)
        return NULL;
    char *line = NULL;
    /* Lines are "NAME: PATH" or "NAME:ARCHITECTURE: PATH". Others, of diversions, have spaces. */
    for (size_t size = 0; getline(&line, &size, output) > 0;) {
        line[strcspn(line, ":")] = '\0';
        if (!strchr(line, ' '))
            add_once(&names, line);
    }
    free(line);
    fclose(output);
    waitpid(child, NULL, 0);
    argz_stringify(names.text, names.size, ' ');
    return names.text;
}

void swvi_doctor_advise_on_debug_files(struct swvi_paths binaries)
{
    char *packages = find_packages(binaries);
    if (packages)
        swvi_doctor_say(ADVICE,
                        "Install NAME-dbgsym, from the distribution's debug archive, or else "
                        "NAME-dbg, for these packages: %s",
                        packages);
    else
        swvi_doctor_say(ADVICE, "Install the debug package of what it came in: NAME-dbgsym, or dnf "
                                "debuginfo-install NAME.");
    free(packages);
    const char *servers = getenv("DEBUGINFOD_URLS");
    swvi_doctor_say(ADVICE, "Or %sgive doctor or record --debuginfod, which needs no root.",
                    servers && *servers ? ""
                                        : "set DEBUGINFOD_URLS to your distribution's server and ");
    swvi_doctor_say(
        ADVICE, "Or get the debug file from the program's maker, and give --debug-dir its folder.");
}
