#include "cli/calibrator.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <stackweave/faults.h>

#include "base/clock.h"
#include "base/util.h"
#include "hosts/table.h"

#define TIME_LIMIT_NS (5 * NS_PER_SECOND)
#define ANSWERS_FD 3
#define NAP_US 200

/* What the child writes for each VM. A calibration of `size` bytes follows. */
struct answer {
    struct swvi_finding finding;
    uint64_t size;
};

/* The path came from the profiled program, which may have given up rights that we still have. */
static bool become_user_of(pid_t owner)
{
    if (!owner || geteuid() != 0)
        return true;
    char line[256];
    snprintf(line, sizeof line, "/proc/%d/status", owner);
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

/* Says what is to be believed if the child gets no further. Its next answer overwrites this one. */
static void answer_for_now(uint32_t host, const char *path, int result, const char *reason)
{
    struct answer answer = {swvi_finding_of(host, path, result, reason), 0};
    if (pwrite(ANSWERS_FD, &answer, sizeof answer, 0) != sizeof answer)
        _exit(1);
}

static void write_answer(struct swvi_finding *finding, const struct swvi_calibration *calibration,
                         const struct swvi_binary *binary, void *user)
{
    (void)binary, (void)user;
    struct answer answer = {*finding, calibration ? swvi_calibration_size(calibration) : 0};
    if (write(ANSWERS_FD, &answer, sizeof answer) != sizeof answer ||
        (calibration && write(ANSWERS_FD, calibration, answer.size) != (ssize_t)answer.size))
        _exit(1);
}

static bool runs_vm(const struct swvi_host *host)
{
    return host->runs_vm;
}

/* Replaces a binary that is only mapped by a loaded one. This runs the file's constructors. */
static bool load(uint32_t host, const char *path, pid_t owner, struct swvi_binary *binary)
{
    if (!become_user_of(owner)) {
        answer_for_now(host, path, -ESRCH, "the process that loaded it has ended");
        return false;
    }
    prctl(PR_SET_PDEATHSIG, SIGKILL); /* only now, since a change of user clears it */
    answer_for_now(host, path, -ENOEXEC, "it crashed or hung when it was loaded on its own");
    /* Lazily, since a server's module calls functions that only the server has. */
    void *handle = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    if (!handle || !swvi_binary_of_handle(handle, binary)) {
        const char *cause = dlerror();
        answer_for_now(host, path, -ENOEXEC, cause ? cause : "it cannot be loaded");
        return false;
    }
    swvi_binary_open_file(binary);
    swvi_complete_symbols(binary);
    if (swvi_recognise(binary, runs_vm) >= 0)
        return true;
    answer_for_now(host, path, -ENOEXEC, "its symbols could not be found once it was loaded");
    return false;
}

/* Returns whether a VM is suspected. */
static bool suspect(const struct swvi_binary *binary)
{
    for (uint32_t row = 0; row < swvi_host_count; row++) {
        const char *name = swvi_hosts[row]->suspect ? swvi_hosts[row]->suspect(binary) : NULL;
        if (!name)
            continue;
        struct swvi_finding finding =
            swvi_finding_of(row, binary->module.path, -ENODATA, "no symbols name its functions");
        snprintf(finding.name, sizeof finding.name, "%s", name);
        write_answer(&finding, NULL, binary, NULL);
        return true;
    }
    return false;
}

static bool is_program(const struct swvi_binary *binary)
{
    return ((const Elf64_Ehdr *)binary->file.bytes)->e_type == ET_EXEC ||
           swvi_dynamic_value(&binary->dynamic, DT_FLAGS_1) & DF_1_PIE;
}

static void examine(const char *path, pid_t owner, bool is_thorough)
{
    struct swvi_binary binary;
    if (!swvi_binary_map(path, &binary))
        return;
    swvi_complete_symbols(&binary);
    int first = swvi_recognise(&binary, NULL);
    /* A program cannot be loaded here. It attaches its own VMs, if it finds their symbols. */
    if (is_thorough && (first < 0 || is_program(&binary)) && suspect(&binary))
        return;
    if (first < 0)
        return;
    answer_for_now((uint32_t)first, path, -ENOEXEC, "its file could not be read to the end");
    swv_fault_recovery_install(); /* the command may be in a sandbox */
    int to_run = swvi_recognise(&binary, runs_vm);
    if (to_run < 0 || load((uint32_t)to_run, path, owner, &binary))
        swvi_examine(&binary, NULL, write_answer, NULL);
}

static _Noreturn void be_child(const char *path, pid_t owner, bool is_thorough, int answers)
{
    int kept = fcntl(answers, F_DUPFD, ANSWERS_FD), null = open("/dev/null", O_RDWR);
    for (int fd = 0; fd < ANSWERS_FD; fd++)
        dup2(null, fd);
    dup2(kept, ANSWERS_FD);
    closefrom(ANSWERS_FD + 1);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    examine(path, owner, is_thorough);
    _exit(0);
}

static int start(struct swvi_calibrator *calibrator, const char *path, pid_t owner,
                 bool is_thorough)
{
    *calibrator = (struct swvi_calibrator){0};
    int answers = memfd_create("stackweave-calibration", MFD_CLOEXEC);
    if (answers < 0)
        return -errno;
    pid_t child = fork();
    if (child == 0)
        be_child(path, owner, is_thorough, answers);
    if (child < 0) {
        int error = -errno;
        close(answers);
        return error;
    }
    calibrator->child = child;
    calibrator->answers = answers;
    calibrator->deadline_ns = swvi_clock_ns(CLOCK_MONOTONIC) + TIME_LIMIT_NS;
    return 0;
}

int swvi_calibrator_start(struct swvi_calibrator *calibrator, const char *path, pid_t owner)
{
    return start(calibrator, path, owner, false);
}

int swvi_calibrator_start_thorough(struct swvi_calibrator *calibrator, const char *path,
                                   pid_t owner)
{
    return start(calibrator, path, owner, true);
}

static void enforce_limit(const struct swvi_calibrator *calibrator)
{
    if (calibrator->child && swvi_clock_ns(CLOCK_MONOTONIC) > calibrator->deadline_ns)
        kill(calibrator->child, SIGKILL);
}

/* The child ran foreign code, so nothing that it wrote is trusted. */
static struct swvi_calibration *read_calibration(int fd, uint64_t size)
{
    struct stat status;
    if (size < sizeof(struct swvi_calibration) || fstat(fd, &status) ||
        size > (uint64_t)status.st_size)
        return NULL;
    struct swvi_calibration *calibration = malloc(size);
    if (calibration && read(fd, calibration, size) == (ssize_t)size && calibration->size < size &&
        swvi_calibration_size(calibration) == size)
        return calibration;
    free(calibration);
    return NULL;
}

void swvi_calibrator_collect(struct swvi_calibrator *calibrator)
{
    int fd = calibrator->answers;
    struct answer answer;
    lseek(fd, 0, SEEK_SET);
    while (calibrator->count < ARRAY_LENGTH(calibrator->vms) &&
           read(fd, &answer, sizeof answer) == sizeof answer) {
        struct swvi_calibrated *vm = &calibrator->vms[calibrator->count++];
        *vm = (struct swvi_calibrated){.finding = answer.finding};
        swvi_finding_tidy(&vm->finding);
        if (vm->finding.result == 0 && !(vm->calibration = read_calibration(fd, answer.size))) {
            vm->finding.result = -EIO;
            snprintf(vm->finding.reason, sizeof vm->finding.reason, "its calibration was lost");
            break;
        }
    }
    close(fd);
    calibrator->child = 0;
}

void swvi_calibrator_poll(struct swvi_calibrator *calibrator)
{
    if (calibrator->child && waitpid(calibrator->child, NULL, WNOHANG) != 0)
        swvi_calibrator_collect(calibrator);
    enforce_limit(calibrator);
}

void swvi_calibrator_wait(struct swvi_calibrator *calibrator)
{
    for (swvi_calibrator_poll(calibrator); calibrator->child; swvi_calibrator_poll(calibrator))
        usleep(NAP_US);
}

bool swvi_calibrator_finds_vm(struct swvi_calibrator *calibrator)
{
    for (swvi_calibrator_poll(calibrator); calibrator->child; swvi_calibrator_poll(calibrator)) {
        struct answer first;
        if (pread(calibrator->answers, &first, sizeof first, 0) == sizeof first) {
            swvi_finding_tidy(&first.finding);
            return swvi_hosts[first.finding.host]->calibrate && first.finding.result != -ENODATA;
        }
        usleep(NAP_US);
    }
    for (size_t i = 0; i < calibrator->count; i++)
        if (calibrator->vms[i].calibration || calibrator->vms[i].finding.result == -ESRCH)
            return true;
    return false;
}

void swvi_calibrator_release(struct swvi_calibrator *calibrator)
{
    while (calibrator->count)
        free(calibrator->vms[--calibrator->count].calibration);
}
