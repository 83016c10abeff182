#include "cli/late_vms.h"

#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <grp.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define TIME_LIMIT_MS 5000

static bool table_defines(Elf *elf, Elf_Scn *section, size_t strings, const char *wanted)
{
    Elf_Data *data = elf_getdata(section, NULL);
    GElf_Sym symbol;
    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
        const char *name = elf_strptr(elf, strings, symbol.st_name);
        if (symbol.st_shndx != SHN_UNDEF && name && strcmp(name, wanted) == 0)
            return true;
    }
    return false;
}

bool swvi_file_defines_lua(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return false;
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    bool found = false;
    for (Elf_Scn *section = NULL; !found && (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) &&
            (header.sh_type == SHT_DYNSYM || header.sh_type == SHT_SYMTAB))
            found = table_defines(elf, section, header.sh_link, "lua_newthread");
    }
    elf_end(elf);
    close(fd);
    return found;
}

/* The path came from the host, which may have given up rights that we still have. */
static bool become_user_of(pid_t host)
{
    if (!host || geteuid() != 0)
        return true;
    char line[256];
    snprintf(line, sizeof line, "/proc/%d/status", host);
    FILE *status = fopen(line, "re");
    if (!status)
        return false;
    long uid = -1, gid = -1;
    while (fgets(line, sizeof line, status)) {
        if (strncmp(line, "Uid:", 4) == 0)
            uid = strtol(line + 4, NULL, 10);
        if (strncmp(line, "Gid:", 4) == 0)
            gid = strtol(line + 4, NULL, 10);
    }
    fclose(status);
    return uid == 0 || (uid > 0 && gid >= 0 && setgroups(0, NULL) == 0 && setgid((gid_t)gid) == 0 &&
                        setuid((uid_t)uid) == 0);
}

static _Noreturn void calibrate_and_exit(const char *path, pid_t host, int answer)
{
    static struct swvi_calibrated out = {.result = -ESRCH, .status.size = sizeof out.status};
    int null = open("/dev/null", O_RDWR);
    for (int fd = 0; fd < 3; fd++)
        dup2(null, fd);
    dup2(answer, 3);
    closefrom(4);
    if (become_user_of(host))
        out.result = swvi_lua_calibrate(path, &out.calibration, &out.status);
    else
        strcpy(out.status.reason, "the process that loaded it has ended");
    _exit(write(3, &out, sizeof out) != sizeof out);
}

static bool read_answer(int fd, struct swvi_calibrated *out)
{
    for (size_t done = 0; done < sizeof *out;) {
        struct pollfd ready = {.fd = fd, .events = POLLIN};
        if (poll(&ready, 1, TIME_LIMIT_MS) <= 0)
            return false;
        ssize_t size = read(fd, (char *)out + done, sizeof *out - done);
        if (size <= 0)
            return false;
        done += (size_t)size;
    }
    out->status.name[sizeof out->status.name - 1] = 0;
    out->status.reason[sizeof out->status.reason - 1] = 0;
    return true;
}

void swvi_calibrate_apart(const char *path, pid_t host, struct swvi_calibrated *out)
{
    int ends[2];
    bool answered = false;
    if (pipe2(ends, O_CLOEXEC) == 0) {
        pid_t child = fork();
        if (child == 0)
            calibrate_and_exit(path, host, ends[1]);
        close(ends[1]);
        if (child > 0) {
            answered = read_answer(ends[0], out);
            kill(child, SIGKILL);
            waitpid(child, NULL, 0);
        }
        close(ends[0]);
    }
    if (!answered)
        *out = (struct swvi_calibrated){.result = -ENOEXEC,
                                        .status.reason =
                                            "it crashed or hung when it was loaded on its own"};
}
