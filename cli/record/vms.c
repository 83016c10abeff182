#include "cli/record/vms.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/hash_table.h"
#include "profile/live/vm_signs.h"
#include "runtime/agent/mailbox.h"

#define MOST_KNOWN 4096 /* modules of one image that are remembered from window to window */

/* How long a VM that no symbol names may run unread before we say so: it may yet attach itself. */
#define PATIENCE_NS NS_PER_SECOND

/* A module of one image that holds a VM which the agent did not attach, or that may hold one. */
struct late {
    struct late *next;
    struct swvi_vm_file *file;
    swv_module module; /* it points into this struct */
    uint8_t build_id[32];
    uint64_t loaded_ns;  /* or 0, if that is not known */
    uint64_t adopted_ns; /* or 0, until the agent says so */
    uint64_t unread_ns;  /* the time of its first sample that had no frames of a VM, or 0 */
    bool was_long_unread;
    bool was_missed;  /* a sample has lacked the VM's frames */
    bool was_read;    /* or had them, so the program may have attached the VM itself */
    bool is_hopeless; /* it is examined only so that a VM in it can be named */
    bool retried, is_posted;
    size_t vm;       /* the one of the file's that is in hand */
    uint32_t ticket; /* of its parcel */
    char path[];
};

struct swvi_image_vms {
    struct swvi_image_vms *next;
    struct swvi_vms *all;
    pid_t pid;
    char name[RING_NAME_BYTES], *directory;
    struct swvi_ring *ring; /* NULL once the image is gone */
    struct swvi_outbox outbox;
    int hindrance; /* the mailbox's, when the image ended */
    bool has_named_code;
    uint32_t loads_read;
    size_t searched_count;
    uintptr_t searched[SWV_MAX_VMS + 2]; /* biases of the modules that the agent has dealt with */
    struct table known;                  /* the ids of the modules that need no new search */
    struct table stripped;               /* of those among them that were not examined */
    uintptr_t executable_bias;
    bool executable_has_vm;
    struct late *open, *closed; /* under way, oldest first; and adopted */
    uint64_t last_adopted_ns;
    struct table last_missed; /* for a thread, its last stack's hash if that was unread, or 0 */
};

struct swvi_image_vms *swvi_vms_greet(struct swvi_vms *vms, struct swvi_writer *writer,
                                      const struct swvi_hello *hello, pid_t pid,
                                      struct swvi_ring *ring)
{
    vms->lines.writer = writer;
    for (size_t i = 0; i < hello->vms.count; i++)
        swvi_vm_lines_say(&vms->lines, hello->name, &hello->vms.found[i]);
    struct swvi_image_vms *image = malloc(sizeof *image);
    char *directory = strdup(hello->directory);
    if (!image || !directory) {
        free(image);
        free(directory);
        return NULL;
    }
    *image = (struct swvi_image_vms){
        .next = vms->images, .all = vms, .pid = pid, .directory = directory, .ring = ring};
    memcpy(image->name, hello->name, sizeof image->name);
    image->searched[image->searched_count++] = hello->vms.executable_bias;
    image->searched[image->searched_count++] = hello->vms.agent_bias;
    image->executable_bias = hello->vms.executable_bias;
    for (size_t i = 0; i < hello->vms.count; i++) {
        image->searched[image->searched_count++] = hello->vms.found[i].bias;
        image->executable_has_vm |= hello->vms.found[i].bias == image->executable_bias;
    }
    vms->images = image;
    return image;
}

/* In another mount namespace, a path may lead to a file that we do not have there. */
static bool is_other_file(const char *their_path, const char *our_path)
{
    struct stat theirs, ours;
    return stat(their_path, &theirs) == 0 &&
           (stat(our_path, &ours) || ours.st_dev != theirs.st_dev || ours.st_ino != theirs.st_ino);
}

/* A relative path is tried from the process's present folder, and then from its first one. */
static void locate(const struct swvi_image_vms *image, const char *name, char *path, size_t size)
{
    snprintf(path, size, "%s", name);
    char through_proc[2 * PATH_MAX];
    if (*name == '/') {
        snprintf(through_proc, sizeof through_proc, "/proc/%d/root%s", image->pid, name);
        if (is_other_file(through_proc, name))
            snprintf(path, size, "/proc/%d/root%s", image->pid, name);
        return;
    }
    snprintf(through_proc, sizeof through_proc, "/proc/%d/cwd/%s", image->pid, name);
    if (!realpath(through_proc, path))
        snprintf(path, size, "%s/%s", image->directory, name);
}

static bool is_known(const struct swvi_image_vms *image, const swv_module *module)
{
    for (size_t i = 0; i < image->searched_count; i++)
        if (image->searched[i] == module->bias)
            return true;
    return swvi_table_get(&image->known, module->id, 0) != NULL;
}

/* Whether only its symbols have been looked at, and they named no VM. */
static bool may_hide_vm(const struct swvi_image_vms *image, const swv_module *module)
{
    return module->bias == image->executable_bias
               ? !image->executable_has_vm
               : swvi_table_get(&image->stripped, module->id, 0) != NULL;
}

/* If there is no memory, the module is only searched once more. */
static void make_known(struct swvi_image_vms *image, const swv_module *module)
{
    if (!swvi_table_get(&image->known, module->id, 0))
        swvi_table_add(&image->known, module->id, 0, image);
}

static struct late *new_late(struct swvi_vm_file *file, const swv_module *module, const char *path)
{
    size_t path_size = strlen(path) + 1;
    struct late *late = malloc(sizeof *late + path_size);
    if (!late)
        return NULL;
    *late = (struct late){.file = file, .module = *module};
    late->module.path = memcpy(late->path, path, path_size);
    late->module.build_id = late->build_id;
    if (module->build_id_size > sizeof late->build_id)
        late->module.build_id_size = sizeof late->build_id;
    if (module->build_id_size)
        memcpy(late->build_id, module->build_id, late->module.build_id_size);
    return late;
}

/*
 * The agent looks only at exported symbols, since it runs in every process. Where it has seen no
 * VM among those, a file is examined only if it has more. Returns 0 or a negative errno value.
 */
static int search(struct swvi_image_vms *image, const swv_module *module, bool may_export_vm,
                  uint64_t loaded_ns)
{
    struct late **last = &image->open;
    for (; *last; last = &(*last)->next)
        if ((*last)->module.id == module->id)
            return 0;
    char path[2 * PATH_MAX];
    locate(image, module->path, path, sizeof path);
    struct swvi_vm_file *file = swvi_vm_file_at(&image->all->files, path);
    if (!file)
        return -errno;
    if (may_export_vm || !file->is_stripped) {
        *last = new_late(file, module, path);
        if (!*last)
            return -ENOMEM;
        (*last)->loaded_ns = loaded_ns;
        (*last)->is_hopeless = may_hide_vm(image, module);
        if (!file->owner)
            swvi_vm_file_examine(file, path, image->pid);
    } else {
        swvi_table_add(&image->stripped, module->id, 0, image);
    }
    make_known(image, module);
    return 0;
}

/* A failure is told only if a sample lands in the module, which has it searched again. */
void swvi_image_vms_note_first(struct swvi_image_vms *image, const swv_module *module)
{
    if (image && !is_known(image, module))
        search(image, module, false, 0);
}

/* A VM that comes back to an address may have lost its place meanwhile, so it is sent again. */
static void note_load(struct swvi_image_vms *image, struct swvi_load *load)
{
    load->path[sizeof load->path - 1] = 0;
    if (!*load->path || load->build_id_size > sizeof load->build_id)
        return;
    swv_module module = swvi_module_of_load(load);
    if (load->is_attached)
        make_known(image, &module);
    else if (load->exports_vm || !is_known(image, &module))
        search(image, &module, load->exports_vm, load->time_ns);
}

/* A module whose entry was written over before it was read is left for a sample to find. */
void swvi_image_vms_read_loads(struct swvi_image_vms *image)
{
    if (!image)
        return;
    uint32_t count = image->ring->loads.count;
    for (struct swvi_load load;
         swvi_loads_next(&image->ring->loads, &image->loads_read, count, &load);) {
        image->all->loads_read++;
        note_load(image, &load);
    }
}

void swvi_image_vms_note_sampled(struct swvi_image_vms *image, const swv_module *module)
{
    if (!image || !strchr(module->path, '/')) /* the vDSO has no file */
        return;
    swvi_image_vms_read_loads(image);
    bool is_new = !is_known(image, module);
    int error = is_new || may_hide_vm(image, module) ? search(image, module, true, 0) : 0;
    if (error && is_new)
        swvi_vm_lines_say_unsearched(&image->all->lines, module->path, error);
}

/* A file is examined again if that failed for a cause that may not hold for this process. */
static bool awaits_calibrator(const struct swvi_image_vms *image, struct late *late)
{
    struct swvi_vm_file *file = late->file;
    struct swvi_calibrator *calibrator = &file->calibrator;
    swvi_calibrator_poll(calibrator);
    bool owner_was_gone = calibrator->count && calibrator->vms[0].finding.result == -ESRCH &&
                          file->owner != image->pid;
    if ((file->error || owner_was_gone) && image->ring && !late->retried) {
        late->retried = true;
        swvi_vm_file_examine(file, late->path, image->pid);
    }
    return calibrator->child != 0;
}

static bool fail(struct swvi_finding *finding, int result, const char *reason)
{
    finding->result = result;
    snprintf(finding->reason, sizeof finding->reason, "%s", reason);
    return true;
}

/* Returns false while the process has not answered. Otherwise the finding says how it went. */
static bool deliver(struct swvi_image_vms *image, struct late *late,
                    const struct swvi_calibration *calibration, struct swvi_finding *finding)
{
    if (!swvi_fingerprint_fits(&calibration->fingerprint, &late->module))
        return fail(finding, -ESTALE, "its file has been replaced since it was loaded");
    if (!image->ring && (image->hindrance == -ENOSPC || image->hindrance == -ENOMEM))
        return fail(finding, image->hindrance, swvi_adopt_failure(image->hindrance));
    if (!image->ring)
        return fail(finding, -ESRCH, "the process ended first");
    struct swvi_mailbox *mailbox = &image->ring->mailbox;
    if (!late->is_posted) {
        int error = swvi_outbox_post(&image->outbox, mailbox, calibration, late->module.bias,
                                     &late->ticket);
        late->is_posted = !error;
        if (error)
            return error != -EAGAIN && fail(finding, error, swvi_adopt_failure(error));
    }
    struct swvi_answer answer;
    if (!swvi_outbox_hear(&image->outbox, mailbox, late->ticket, &answer))
        return false;
    late->is_posted = false;
    if (answer.result)
        return fail(finding, -EINVAL, swvi_adopt_failure(-EINVAL));
    image->last_adopted_ns = late->adopted_ns = answer.time_ns;
    return true;
}

/*
 * A process may end before it adopts a VM. That is worth a line only if samples went without the
 * VM, and no other process of its name has had it: the samples' marks tell the rest.
 */
static void say(const struct swvi_image_vms *image, const struct late *late,
                const struct swvi_finding *finding)
{
    struct swvi_vm_lines *lines = &image->all->lines;
    struct swvi_finding if_read = *finding;
    if_read.result = 0;
    bool ended_first = finding->result == -ESRCH;
    if (finding->result == -ENODATA && late->was_read) /* the program has attached it */
        return;
    if (ended_first && late->was_read)
        swvi_vm_lines_say(lines, image->name, &if_read);
    else if (!ended_first ||
             (late->was_missed && !swvi_vm_lines_hold(lines, image->name, &if_read)))
        swvi_vm_lines_say(lines, image->name, finding);
}

/* What is said of these depends on the samples, so it must wait for them. */
static bool awaits_samples(const struct late *late, const struct swvi_finding *finding)
{
    return finding->result == -ESRCH ||
           (finding->result == -ENODATA && !late->was_read && !late->was_long_unread);
}

/* Returns whether all has been said of the module. */
static bool advance(struct swvi_image_vms *image, struct late *late)
{
    if (awaits_calibrator(image, late))
        return false;
    if (late->file->error)
        swvi_vm_lines_say_unsearched(&image->all->lines, late->path, late->file->error);
    const struct swvi_calibrator *calibrator = &late->file->calibrator;
    for (; late->vm < calibrator->count; late->vm++) {
        const struct swvi_calibrated *vm = &calibrator->vms[late->vm];
        struct swvi_finding finding = vm->finding;
        if (vm->calibration && !deliver(image, late, vm->calibration, &finding))
            return false;
        if (image->ring && awaits_samples(late, &finding))
            return false;
        say(image, late, &finding);
    }
    return true;
}

static void advance_each(struct swvi_image_vms *image)
{
    for (struct late **place = &image->open, *late; (late = *place);) {
        if (!advance(image, late)) {
            place = &late->next;
            continue;
        }
        *place = late->next;
        if (late->adopted_ns) {
            late->next = image->closed;
            image->closed = late;
        } else {
            free(late);
        }
    }
}

/* Answers are heard in the order of their parcels, which need not be that of the modules. */
static void advance_all(struct swvi_image_vms *image)
{
    if (image->ring)
        swvi_outbox_send(&image->outbox, &image->ring->mailbox);
    uint32_t heard;
    do {
        heard = image->outbox.heard;
        advance_each(image);
    } while (image->outbox.heard != heard);
}

static void free_closed(struct swvi_image_vms *image)
{
    for (struct late *late; (late = image->closed); free(late))
        image->closed = late->next;
}

static void free_image(struct swvi_image_vms *image)
{
    free_closed(image);
    swvi_table_free(&image->known);
    swvi_table_free(&image->stripped);
    for (size_t i = 0; i < image->last_missed.index.count; i++)
        free(image->last_missed.entries[i].value);
    swvi_table_free(&image->last_missed);
    free(image->directory);
    free(image);
}

void swvi_vms_poll(struct swvi_vms *vms)
{
    for (struct swvi_image_vms **place = &vms->images, *image; (image = *place);) {
        advance_all(image);
        if (image->ring || image->open) {
            place = &image->next;
        } else {
            *place = image->next;
            if (image->has_named_code)
                swvi_vm_lines_say_code_is_named(&vms->lines, image->name);
            free_image(image);
        }
    }
}

bool swvi_vms_need_polling(const struct swvi_vms *vms)
{
    for (const struct swvi_image_vms *image = vms->images; image; image = image->next)
        if (image->ring && image->outbox.calibration)
            return true;
    return swvi_vm_files_are_busy(&vms->files);
}

static bool lacks_vm(struct late *late, const swv_sample *sample)
{
    if ((late->adopted_ns && sample->time_ns >= late->adopted_ns) ||
        sample->time_ns < late->loaded_ns)
        return false;
    enum swvi_vm_sign sign = swvi_vm_sign(sample->stack, &late->module);
    late->was_read |= sign == VM_SIGN_READ;
    if (sign != VM_SIGN_UNREAD)
        return false;
    if (!late->unread_ns)
        late->unread_ns = sample->time_ns;
    late->was_long_unread |= sample->time_ns > late->unread_ns + PATIENCE_NS;
    if (late->is_hopeless || !swvi_calibrator_finds_vm(&late->file->calibrator))
        return false;
    late->was_missed = true;
    return true;
}

static uint64_t hash_stack(const swv_stack *stack)
{
    uint64_t hash = 0;
    for (const swv_frame *frame = NULL; (frame = swv_stack_next(stack, frame));)
        hash = swvi_hash(hash, frame->pc + (frame->vm != NULL));
    return hash | 1;
}

/* A thread that ends sends its last stack again, with the time of its end. */
static bool repeats_unread(struct swvi_image_vms *image, const swv_sample *sample, bool is_unread)
{
    uint64_t *last = swvi_table_get(&image->last_missed, sample->tid, 0);
    if (!last && is_unread && (last = calloc(1, sizeof *last)) &&
        !swvi_table_add(&image->last_missed, sample->tid, 0, last)) {
        free(last);
        return false;
    }
    if (!last || (!*last && !is_unread))
        return false;
    uint64_t hash = hash_stack(sample->stack);
    bool repeats = *last == hash;
    *last = is_unread || repeats ? hash : 0;
    return repeats;
}

bool swvi_image_vms_were_unread(struct swvi_image_vms *image, const swv_sample *sample)
{
    if (!image)
        return false;
    if (image->open) /* the answer may have come since the last poll, and before this sample */
        advance_all(image);
    bool unread = false;
    for (struct late *late = image->open; late; late = late->next)
        unread |= lacks_vm(late, sample);
    if (sample->time_ns < image->last_adopted_ns)
        for (struct late *late = image->closed; late; late = late->next)
            unread |= lacks_vm(late, sample);
    return repeats_unread(image, sample, unread) || unread;
}

void swvi_image_vms_end(struct swvi_image_vms *image, bool has_named_code)
{
    if (!image)
        return;
    advance_all(image); /* for an answer in its last moments */
    image->hindrance = image->ring->mailbox.hindrance;
    image->has_named_code = has_named_code;
    image->ring = NULL;
}

static bool is_about_live_image(const char *text, const void *user)
{
    const struct swvi_vms *vms = user;
    for (const struct swvi_image_vms *image = vms->images; image; image = image->next)
        if (swvi_vm_line_is_about(text, image->name))
            return true;
    return false;
}

static bool is_in_use(const struct swvi_vm_file *file, const void *user)
{
    const struct swvi_vms *vms = user;
    for (const struct swvi_image_vms *image = vms->images; image; image = image->next)
        for (const struct late *late = image->open; late; late = late->next)
            if (late->file == file)
                return true;
    return false;
}

/* The rings have been drained, so no sample is still to come from before an adoption. */
void swvi_vms_set_writer(struct swvi_vms *vms, struct swvi_writer *writer)
{
    vms->lines.writer = writer;
    swvi_notes_repeat(&vms->lines.notes, writer, is_about_live_image, vms);
    for (struct swvi_image_vms *image = vms->images; image; image = image->next) {
        free_closed(image);
        if (image->known.index.count > MOST_KNOWN) {
            swvi_table_free(&image->known);
            swvi_table_free(&image->stripped);
        }
    }
    swvi_vm_files_trim(&vms->files, is_in_use, vms);
}

void swvi_vms_close(struct swvi_vms *vms)
{
    swvi_vm_files_wait(&vms->files);
    swvi_vms_poll(vms);
    swvi_vm_files_free(&vms->files);
    swvi_notes_clear(&vms->lines.notes);
}
