#include "cli/record/vms.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/calibrator.h"
#include "runtime/agent/mailbox.h"

struct swvi_late_file {
    struct swvi_late_file *next;
    struct stat status;
    pid_t owner; /* with whose rights it is examined */
    int error;   /* that kept the calibrator from starting */
    struct swvi_calibrator calibrator;
};

struct swvi_late_module {
    struct swvi_late_module *next;
    struct swvi_late_file *file;
    struct swvi_vm_owner owner;
    uintptr_t bias;
    struct swvi_fingerprint build_id; /* of no length if it has none */
    bool retried;
    size_t vm; /* the one of the file's that is in hand */
    struct swvi_outbox outbox;
    char path[];
};

/* A build may run hundreds of Perl scripts, which must not crowd out the line that matters. */
#define MOST_NAMES_AN_OUTCOME 8

struct line {
    char text[512];
};

static struct line outcome_of(const struct swvi_finding *finding)
{
    struct line line;
    const char *in = *finding->file ? " in " : "";
    if (finding->result == 0)
        snprintf(line.text, sizeof line.text, ": %s was read", finding->name);
    else if (finding->result == -ENOSYS)
        snprintf(line.text, sizeof line.text,
                 ": %s is not supported, so only its native frames show", finding->name);
    else if (finding->result == -ESRCH)
        snprintf(line.text, sizeof line.text,
                 ": %s%s%s was found too late, so its frames show only if the program attached it",
                 finding->name, in, finding->file);
    else
        snprintf(line.text, sizeof line.text,
                 ": %s%s%s was refused, so only its native frames show: %s", finding->name, in,
                 finding->file, finding->reason);
    return line;
}

static struct line describe(const struct swvi_vms *vms, const char *process,
                            const struct swvi_finding *finding)
{
    struct line outcome = outcome_of(finding), line;
    snprintf(line.text, sizeof line.text, NOTE_OF_VM "%.20s%.450s", process, outcome.text);
    if (!swvi_notes_hold(&vms->notes, line.text) &&
        swvi_notes_ending(&vms->notes, outcome.text) >= MOST_NAMES_AN_OUTCOME)
        snprintf(line.text, sizeof line.text, NOTE_OF_VM "other programs%.450s", outcome.text);
    return line;
}

static void say_unsearched(struct swvi_vms *vms, struct swvi_writer *writer, const char *path,
                           int error)
{
    struct line line;
    snprintf(line.text, sizeof line.text, "%.300s could not be searched for a VM: %s.",
             basename(path), strerror(-error));
    if (swvi_notes_ending(&vms->notes, strrchr(line.text, ':')) < MOST_NAMES_AN_OUTCOME)
        swvi_notes_add(&vms->notes, writer, line.text);
}

static void say(struct swvi_vms *vms, struct swvi_writer *writer, const char *process,
                const struct swvi_finding *finding)
{
    swvi_notes_add(&vms->notes, writer, describe(vms, process, finding).text);
}

void swvi_vms_greet(struct swvi_vms *vms, struct swvi_writer *writer,
                    const struct swvi_hello *hello)
{
    for (size_t i = 0; i < hello->vms.count; i++)
        say(vms, writer, hello->name, &hello->vms.found[i]);
}

static void start(struct swvi_late_file *file, const char *path, pid_t owner)
{
    swvi_calibrator_release(&file->calibrator);
    file->owner = owner;
    file->error = swvi_calibrator_start(&file->calibrator, path, owner);
}

/* NULL, with errno set, if it cannot be had. */
static struct swvi_late_file *file_at(struct swvi_vms *vms, const char *path, pid_t owner)
{
    struct stat status;
    if (stat(path, &status))
        return NULL;
    struct swvi_late_file *file = vms->files;
    for (; file; file = file->next)
        if (file->status.st_dev == status.st_dev && file->status.st_ino == status.st_ino &&
            memcmp(&file->status.st_ctim, &status.st_ctim, sizeof status.st_ctim) == 0)
            return file;
    file = malloc(sizeof *file);
    if (!file)
        return NULL;
    *file = (struct swvi_late_file){.next = vms->files, .status = status};
    vms->files = file;
    start(file, path, owner);
    return file;
}

void swvi_vms_add_module(struct swvi_vms *vms, struct swvi_writer *writer,
                         const struct swvi_vm_owner *owner, const swv_module *module,
                         const char *path)
{
    size_t path_size = strlen(path) + 1, most = sizeof vms->modules->build_id.bytes;
    struct swvi_late_file *file = file_at(vms, path, owner->pid);
    struct swvi_late_module *late = file ? malloc(sizeof *late + path_size) : NULL;
    if (!late) {
        say_unsearched(vms, writer, path, -errno);
        return;
    }
    *late = (struct swvi_late_module){.file = file, .owner = *owner, .bias = module->bias};
    memcpy(late->path, path, path_size);
    late->build_id.length = module->build_id_size < most ? module->build_id_size : most;
    if (late->build_id.length)
        memcpy(late->build_id.bytes, module->build_id, late->build_id.length);
    struct swvi_late_module **last = &vms->modules;
    while (*last)
        last = &(*last)->next;
    *last = late;
}

bool swvi_vms_is_calibrating(const struct swvi_vms *vms, const struct swvi_mailbox *mailbox)
{
    for (const struct swvi_late_module *late = vms->modules; late; late = late->next)
        if (late->owner.mailbox == mailbox && late->file->calibrator.child)
            return true;
    return false;
}

bool swvi_vms_child_ended(struct swvi_vms *vms, pid_t child)
{
    for (struct swvi_late_file *file = vms->files; file; file = file->next) {
        if (file->calibrator.child == child) {
            swvi_calibrator_collect(&file->calibrator);
            return true;
        }
    }
    return false;
}

/* A file is examined again if that failed for a cause that may not hold for this process. */
static bool awaits_calibrator(struct swvi_late_module *late)
{
    struct swvi_late_file *file = late->file;
    const struct swvi_calibrator *calibrator = &file->calibrator;
    bool owner_was_gone = calibrator->count && calibrator->vms[0].finding.result == -ESRCH &&
                          file->owner != late->owner.pid;
    if ((file->error || owner_was_gone) && late->owner.mailbox && !late->retried) {
        late->retried = true;
        start(file, late->path, late->owner.pid);
    }
    return calibrator->child != 0;
}

static bool mailbox_is_in_use(const struct swvi_vms *vms, const struct swvi_late_module *late)
{
    for (const struct swvi_late_module *other = vms->modules; other; other = other->next)
        if (other != late && other->owner.mailbox == late->owner.mailbox &&
            other->outbox.calibration)
            return true;
    return false;
}

static bool is_same_build(const struct swvi_late_module *late,
                          const struct swvi_calibration *calibration)
{
    const struct swvi_fingerprint *loaded = &late->build_id, *examined = &calibration->fingerprint;
    return !loaded->length || (loaded->length == examined->length &&
                               memcmp(loaded->bytes, examined->bytes, loaded->length) == 0);
}

static bool fail(struct swvi_finding *finding, int result, const char *reason)
{
    finding->result = result;
    snprintf(finding->reason, sizeof finding->reason, "%s", reason);
    return true;
}

/* Returns false while the process has not answered. Otherwise the finding says how it went. */
static bool deliver(const struct swvi_vms *vms, struct swvi_late_module *late,
                    const struct swvi_calibration *calibration, struct swvi_finding *finding)
{
    if (!is_same_build(late, calibration))
        return fail(finding, -ESTALE, "its file has been replaced since it was loaded");
    /* A forked worker has its parent's VMs already, and may end before it can say so. */
    if (!late->owner.mailbox)
        return swvi_notes_hold(&vms->notes, describe(vms, late->owner.name, finding).text) ||
               fail(finding, -ESRCH, "the process ended first");
    if (!late->outbox.calibration && mailbox_is_in_use(vms, late))
        return false;
    late->outbox.calibration = calibration;
    late->outbox.bias = late->bias;
    int answer = swvi_outbox_poll(&late->outbox, late->owner.mailbox);
    if (answer == MAILBOX_NO_ANSWER)
        return false;
    late->outbox = (struct swvi_outbox){0};
    return answer == 0 || answer == -EEXIST || fail(finding, answer, swvi_adopt_failure(answer));
}

/* Returns whether all has been said of the module. */
static bool advance(struct swvi_vms *vms, struct swvi_writer *writer, struct swvi_late_module *late)
{
    if (awaits_calibrator(late))
        return false;
    if (late->file->error)
        say_unsearched(vms, writer, late->path, late->file->error);
    const struct swvi_calibrator *calibrator = &late->file->calibrator;
    for (; late->vm < calibrator->count; late->vm++) {
        const struct swvi_calibrated *vm = &calibrator->vms[late->vm];
        struct swvi_finding finding = vm->finding;
        if (vm->calibration && !deliver(vms, late, vm->calibration, &finding))
            return false;
        say(vms, writer, late->owner.name, &finding);
    }
    return true;
}

void swvi_vms_poll(struct swvi_vms *vms, struct swvi_writer *writer)
{
    for (struct swvi_late_module **place = &vms->modules; *place;) {
        struct swvi_late_module *late = *place;
        swvi_calibrator_enforce_limit(&late->file->calibrator);
        if (advance(vms, writer, late)) {
            *place = late->next;
            free(late);
        } else {
            place = &late->next;
        }
    }
}

void swvi_vms_forget(struct swvi_vms *vms, const struct swvi_mailbox *mailbox)
{
    for (struct swvi_late_module *late = vms->modules; late; late = late->next)
        if (late->owner.mailbox == mailbox)
            late->owner.mailbox = NULL;
}

void swvi_vms_close(struct swvi_vms *vms, struct swvi_writer *writer)
{
    for (struct swvi_late_file *file = vms->files; file; file = file->next)
        swvi_calibrator_wait(&file->calibrator);
    swvi_vms_poll(vms, writer);
    while (vms->files) {
        struct swvi_late_file *file = vms->files;
        vms->files = file->next;
        swvi_calibrator_release(&file->calibrator);
        free(file);
    }
    swvi_notes_clear(&vms->notes);
}
