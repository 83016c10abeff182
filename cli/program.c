#include "cli/program.h"

#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "cli/cli.h"

extern const ElfW(Ehdr) __ehdr_start;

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

/* Returns 0, or the status with which a shell would exit. */
static int locate(const char *name, char path[PATH_MAX])
{
    int error = search_path(name, path);
    if (!error)
        return 0;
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

/* The loader itself has no interpreter either, but it has a name as a library. */
static bool is_dynamic(Elf *elf)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type == PT_INTERP)
            return true;
        if (segment.p_type != PT_DYNAMIC)
            continue;
        Elf_Data *data =
            elf_getdata_rawchunk(elf, (int64_t)segment.p_offset, segment.p_filesz, ELF_T_DYN);
        GElf_Dyn entry;
        for (int j = 0; data && gelf_getdyn(data, j, &entry); j++)
            if (entry.d_tag == DT_SONAME)
                return true;
    }
    return false;
}

static const char *format_obstacle(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    GElf_Ehdr header;
    const char *obstacle = NULL;
    if (elf && gelf_getehdr(elf, &header)) {
        if (header.e_machine != __ehdr_start.e_machine || gelf_getclass(elf) != ELFCLASS64)
            obstacle = "is built for another architecture than stackweave";
        else if (!is_dynamic(elf))
            obstacle = "is statically linked, so nothing can be preloaded into it; link it "
                       "dynamically, or link the stackweave library into it";
    }
    elf_end(elf);
    close(fd);
    return obstacle;
}

/* These matter only if running the program would change our privileges. */
static const char *privilege_obstacle(const char *path)
{
    struct stat status;
    struct statvfs mount;
    if (stat(path, &status) || (statvfs(path, &mount) == 0 && (mount.f_flag & ST_NOSUID)))
        return NULL;
    if ((status.st_mode & S_ISUID) && status.st_uid != getuid())
        return "is setuid, so the loader will preload nothing into it; run as its owner, or use a "
               "copy without the bit";
    if ((status.st_mode & S_ISGID) && (status.st_mode & S_IXGRP) && status.st_gid != getgid())
        return "is setgid, so the loader will preload nothing into it; use a copy without the bit";
    if (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0)
        return "has file capabilities, so the loader will preload nothing into it; use a copy";
    return NULL;
}

int swvi_program_find(const char *name, char path[PATH_MAX])
{
    int status = locate(name, path);
    if (status)
        return status;
    char binary[PATH_MAX];
    memcpy(binary, path, sizeof binary);
    swvi_program_interpreter(binary);
    const char *obstacle = format_obstacle(binary);
    if (!obstacle)
        obstacle = privilege_obstacle(binary);
    if (obstacle)
        swvi_error("'%s' %s", binary, obstacle);
    return obstacle ? SWVI_EXIT_CANNOT_RUN : 0;
}
