#include "cli/record/images.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/proc_stat.h"
#include "base/util.h"
#include "cli/record/allocations.h"
#include "runtime/agent/filter.h"
#include "runtime/sampler/reader.h"
#include "runtime/signals/system.h"
#include "symbols/jit_files/identity.h"
#include "symbols/jit_images.h"

/* The longest that a ring's samples are left for a later round: two hurried rounds. */
#define MOST_PUT_OFF_NS (50 * NS_PER_MS)

/* These tell of something that happened, and not of a state that lasts. */
#define PASSING_TROUBLES \
    (SWV_TROUBLE_SLOW | SWV_TROUBLE_SWITCHING | SWV_TROUBLE_BEHIND | SWV_TROUBLE_BLOCKED)

struct swvi_image {
    struct swvi_image *next;
    struct swvi_images *all;
    pid_t pid;
    bool replaced; /* by exec */
    bool can_call; /* the keeper listens for its bell */
    struct swvi_ring *ring;
    struct swvi_reader *reader;
    struct swvi_feed feed;
    struct swvi_image_vms *vms; /* NULL if none are sought */
    struct swvi_hello hello;
    swv_module *first_modules; /* they point into the hello */
    size_t first_module_count;
    uint32_t loads_read;
};

void swvi_images_note(struct swvi_images *images, const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0)
        return;
    swvi_notes_add(&images->notes, images->writer, text);
    free(text);
}

static void on_module(const swv_module *module, void *user)
{
    struct swvi_image *image = user;
    image->all->modules_sampled++;
    swvi_image_vms_note_sampled(image->vms, module);
}

/* Returns their number, or 0 if the list is damaged. */
static size_t unpack_first_modules(struct swvi_image *image)
{
    struct swvi_first_modules *first = &image->hello.first;
    if (!first->count || first->count > ARRAY_LENGTH(first->modules) ||
        !(image->first_modules = calloc(first->count, sizeof *image->first_modules)))
        return 0;
    first->paths[sizeof first->paths - 1] = 0;
    for (size_t i = 0; i < first->count; i++) {
        const struct swvi_first_module *each = &first->modules[i];
        if (each->path >= sizeof first->paths || each->build_id_size > sizeof each->build_id)
            return 0;
        image->first_modules[i] = (swv_module){.id = each->id,
                                               .start = each->start,
                                               .end = each->end,
                                               .bias = each->bias,
                                               .path = first->paths + each->path,
                                               .build_id = each->build_id,
                                               .build_id_size = each->build_id_size};
    }
    return first->count;
}

/* Most processes of a script end before their first sample, and need no symbols. */
static struct swvi_process *process_of(struct swvi_image *image)
{
    if (!image->feed.process) {
        struct swvi_process_desc desc = {.pid = image->replaced ? 0 : image->pid,
                                         .directory = image->hello.directory,
                                         .spare_files = &image->all->files,
                                         .started = image->hello.started,
                                         .first_modules = image->first_modules,
                                         .first_module_count = image->first_module_count,
                                         .named = &image->ring->named};
        image->feed.process = swvi_process_open(image->all->resolver, &desc);
    }
    return image->feed.process;
}

static void on_jit_image(const void *bytes, size_t size, void *user)
{
    struct swvi_image *image = user;
    bool resend = false;
    if (process_of(image))
        swvi_jit_images_add(image->feed.process, bytes, size, &resend);
    for (size_t i = 0; resend && i < RING_IMAGES; i++)
        image->ring->images_sent[i] = 0;
}

static void read_file_stamps(struct swvi_image *image)
{
    uint32_t count = image->ring->loads.count;
    for (struct swvi_load load;
         swvi_loads_next(&image->ring->loads, &image->loads_read, count, &load);)
        if (!load.build_id_size && process_of(image))
            swvi_process_note_load(image->feed.process, load.id, load.time_ns, load.file_stamp);
}

static int on_sample(const swv_sample *sample, void *user)
{
    struct swvi_image *image = user;
    if (image->all->is_dormant)
        return 0;
    read_file_stamps(image);
    image->feed.more_stack_flags =
        swvi_image_vms_were_unread(image->vms, sample) ? SWV_STACK_VM_UNREAD : 0;
    return process_of(image) ? swvi_feed_sample(sample, &image->feed) : -ENOMEM;
}

static int on_block(const struct swvi_block_event *event, uint64_t time_ns,
                    const swv_sample *sample, void *user)
{
    struct swvi_image *image = user;
    if (!sample)
        return image->all->is_dormant ? 0 : swvi_blocks_freed(&image->feed.blocks, event, time_ns);
    image->feed.block = event;
    int error = on_sample(sample, image);
    image->feed.block = NULL;
    return error;
}

static void note_replaced(struct swvi_image *image, const struct swvi_hello *successor)
{
    image->replaced = true;
    if (image->feed.late_names.files)
        swvi_jit_files_replace(image->feed.late_names.files, successor->lineage.generations);
}

static void seek_late_names(struct swvi_image *image)
{
    const struct swvi_hello *hello = &image->hello;
    struct swvi_jit_process process = {image->pid, hello->uid, hello->directory, hello->lineage};
    struct swvi_jit_process found;
    if (!process.lineage.generations->pid && swvi_jit_process_find(image->pid, NULL, &found))
        process.lineage = found.lineage;
    image->feed.late_names = (struct swvi_late_names){.writer = image->all->writer,
                                                      .files = swvi_jit_files_open(&process),
                                                      .image = (uint32_t)image->all->greeted};
}

static void tell_dormant(struct swvi_ring *ring, bool is_dormant)
{
    if (!is_dormant)
        ring->woken_ns = swvi_clock_ns(CLOCK_MONOTONIC);
    ring->beats++;
    ring->dormant = is_dormant;
    SYSTEM(futex, &ring->dormant, FUTEX_WAKE, INT_MAX);
}

static bool add_image(struct swvi_images *images, const struct swvi_hello *hello, pid_t pid,
                      struct swvi_ring *ring)
{
    struct swvi_image *image = malloc(sizeof *image);
    struct swvi_reader *reader = swvi_reader_create(ring, (uint32_t)pid, on_module);
    if (!image || !reader) {
        free(image);
        swvi_reader_free(reader);
        return false;
    }
    if (images->is_dormant)
        tell_dormant(ring, true);
    swvi_reader_on_images(reader, on_jit_image);
    *image = (struct swvi_image){.all = images,
                                 .pid = pid,
                                 .ring = ring,
                                 .reader = reader,
                                 .feed.writer = images->writer,
                                 .feed.process_name = image->hello.name,
                                 .hello = *hello};
    if (images->interval) {
        swvi_reader_on_blocks(reader, on_block);
        image->feed.blocks = (struct swvi_blocks){.first_serial = ring->allocations.first_serial,
                                                  .interval = images->interval};
    }
    struct swvi_image **last = &images->live;
    for (; *last; last = &(*last)->next)
        if ((*last)->pid == pid)
            note_replaced(*last, hello);
    *last = image;
    seek_late_names(image);
    image->first_module_count = unpack_first_modules(image);
    if (!images->native_only) {
        image->vms = swvi_vms_greet(&images->vms, images->writer, hello, pid, ring);
        for (size_t i = 0; i < image->first_module_count; i++)
            swvi_image_vms_note_first(image->vms, &image->first_modules[i]);
    }
    if (!images->keeper)
        images->keeper = swvi_keeper_start();
    image->can_call = swvi_keeper_add(images->keeper, pid, ring);
    if (!image->can_call && ring->events.period_ns)
        ring->troubles |= SWV_TROUBLE_NO_PERF;
    return true;
}

const char *swvi_sampler_failure(int error)
{
    return error == -EFBIG    ? "its limit on file size (ulimit -f) is under 9 MB"
           : error == -EAGAIN ? "it could get no timer; raise `ulimit -i`"
           : error == -EBUSY  ? "it runs a sampler of its own"
           : error == -EPROTO ? "it holds another version of stackweave"
                              : strerror(error ? -error : ENOMEM);
}

void swvi_images_greet(const struct swvi_hello *hello, pid_t pid, struct swvi_ring *ring,
                       void *user)
{
    struct swvi_images *images = user;
    images->greeted++;
    int error = hello->sampler_error;
    if (!error && ring && add_image(images, hello, pid, ring))
        return;
    swvi_images_note(images, "%s could not be sampled: %s.", hello->name,
                     swvi_sampler_failure(error));
    if (ring) {
        ring->closed = 1;
        munmap(ring, sizeof *ring);
    }
}

static void add_stats(swv_sampler_stats *sum, const struct swvi_image *image)
{
    swv_sampler_stats stats;
    swvi_reader_stats(image->reader, &stats);
    sum->samples += stats.samples;
    sum->weight += stats.weight;
    sum->lost += stats.lost;
    sum->troubles |= stats.troubles;
}

static void drain(struct swvi_image *image)
{
    image->ring->beats++;
    swvi_image_vms_read_loads(image->vms);
    read_file_stamps(image);
    int error = swvi_reader_drain(image->reader, on_sample, image);
    if (!image->all->error)
        image->all->error = error;
    swvi_late_names_poll(&image->feed.late_names);
}

static bool has_ended(const struct swvi_image *image)
{
    return image->replaced || (kill(image->pid, 0) && errno == ESRCH);
}

static void note_filter(const struct swvi_image *image)
{
    static const char *const left_out[] = {
        [WORK_SAMPLING] = "it was not sampled from then on",
        [WORK_THREADS] = "any threads and processes that it started afterwards were not sampled",
        [WORK_PROCESSES] = "any processes that it started afterwards were not sampled"};
    uint32_t forbidden = image->ring->forbidden;
    if (forbidden && forbidden < ARRAY_LENGTH(left_out))
        swvi_images_note(
            image->all, "%s installed a seccomp filter that kills for system calls of ours, so %s.",
            image->hello.name, left_out[forbidden]);
}

static void settle_blocks(struct swvi_image *image)
{
    swvi_allocations_note(image->all, image->hello.name, &image->ring->allocations);
    int error = swvi_blocks_settle(&image->feed.blocks, image->feed.writer, has_ended(image));
    if (!image->all->error)
        image->all->error = error;
}

static void drop(struct swvi_image **place)
{
    struct swvi_image *image = *place;
    *place = image->next;
    swvi_keeper_remove(image->all->keeper, image->ring);
    if (!image->replaced)
        swvi_spare_files_release(&image->all->files, image->pid);
    note_filter(image);
    settle_blocks(image);
    add_stats(&image->all->ended, image);
    bool has_named_code =
        swvi_late_names_finish(&image->feed.late_names, image->hello.name, has_ended(image));
    swvi_image_vms_end(image->vms, has_named_code);
    swvi_feed_release(&image->feed);
    swvi_reader_free(image->reader);
    munmap(image->ring, sizeof *image->ring);
    free(image->first_modules);
    free(image);
}

/*
 * Naming the first samples in a module can take a second, and a calibration that ended meanwhile
 * would wait all that time to be handed in. So samples stay in the rings for a moment.
 */
static bool is_put_off(struct swvi_images *images)
{
    uint64_t now_ns = swvi_clock_ns(CLOCK_MONOTONIC);
    if (!images->put_off_ns)
        images->put_off_ns = now_ns;
    if (swvi_vm_files_are_busy(&images->vms.files) && now_ns - images->put_off_ns < MOST_PUT_OFF_NS)
        return true;
    images->put_off_ns = 0;
    return false;
}

static void drain_all(struct swvi_images *images, bool may_put_off)
{
    for (struct swvi_image *image = images->live; image; image = image->next) {
        swvi_image_vms_read_loads(image->vms);
        swvi_reader_read_modules(image->reader, image); /* an error comes again in the drain */
    }
    swvi_vms_poll(&images->vms);
    bool put_off = may_put_off && is_put_off(images);
    for (struct swvi_image **place = &images->live; *place;) {
        /* Asked first, so that the drain is sure to find its last sample. */
        bool gone = has_ended(*place);
        if (gone || !put_off)
            drain(*place);
        if (gone)
            drop(place);
        else
            place = &(*place)->next;
    }
}

void swvi_images_drain(struct swvi_images *images)
{
    drain_all(images, true);
}

void swvi_images_drain_fully(struct swvi_images *images)
{
    drain_all(images, false);
}

void swvi_images_tell_dormant(struct swvi_images *images, bool is_dormant)
{
    for (struct swvi_image *image = images->live; image; image = image->next)
        tell_dormant(image->ring, is_dormant);
}

/* Waiting time that a process holds back belongs to the window that ends. */
static void flush_waits(struct swvi_images *images)
{
    uint64_t asked_ns = swvi_clock_ns(CLOCK_MONOTONIC);
    for (struct swvi_image *image = images->live; image; image = image->next)
        swvi_ring_ask_flush(image->ring);
    for (struct swvi_image *image = images->live; image; image = image->next)
        if (!swvi_ring_is_flushed(image->ring) && !has_ended(image))
            swvi_ring_await_flush(image->ring, asked_ns);
}

void swvi_images_settle(struct swvi_images *images)
{
    flush_waits(images);
    swvi_images_drain_fully(images);
    for (struct swvi_image *image = images->live; image; image = image->next) {
        note_filter(image);
        settle_blocks(image);
        if (swvi_late_names_settle(&image->feed.late_names, image->hello.name, false))
            swvi_vm_lines_say_code_is_named(&images->vms.lines, image->hello.name);
    }
}

void swvi_images_set_writer(struct swvi_images *images, struct swvi_writer *writer)
{
    images->writer = writer;
    images->error = 0;
    images->ended.troubles = 0;
    for (struct swvi_image *image = images->live; image; image = image->next) {
        image->feed.writer = image->feed.late_names.writer = writer;
        image->ring->troubles &= ~(uint32_t)PASSING_TROUBLES;
    }
    swvi_notes_repeat(&images->notes, writer, NULL, NULL);
    swvi_vms_set_writer(&images->vms, writer);
}

uint64_t swvi_images_news(const struct swvi_images *images)
{
    return images->greeted + images->modules_sampled + images->vms.loads_read;
}

void swvi_images_await_calls(struct swvi_images *images, uint32_t reasons)
{
    for (struct swvi_image *image = images->live; image; image = image->next)
        image->ring->awaited_calls = reasons;
}

bool swvi_images_need_polling(const struct swvi_images *images)
{
    for (const struct swvi_image *image = images->live; image; image = image->next)
        if (!image->can_call)
            return true;
    return swvi_vms_need_polling(&images->vms);
}

swv_sampler_stats swvi_images_stats(const struct swvi_images *images)
{
    swv_sampler_stats sum = images->ended;
    for (const struct swvi_image *image = images->live; image; image = image->next)
        add_stats(&sum, image);
    return sum;
}

static uint64_t cpu_ns_of(pid_t pid)
{
    uint64_t fields[STAT_FIELDS], ticks = 0;
    swvi_proc_stat(pid, fields);
    for (int field = STAT_USER_TIME; field <= STAT_CHILDREN_SYSTEM_TIME; field++)
        ticks += fields[field];
    return ticks * (NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
}

bool swvi_images_have_living(const struct swvi_images *images)
{
    uint64_t fields[STAT_FIELDS];
    for (const struct swvi_image *image = images->live; image; image = image->next)
        if (swvi_proc_stat(image->pid, fields) &&
            (fields[STAT_STATE] != 'Z' || fields[STAT_THREADS] > 1))
            return true;
    return false;
}

uint64_t swvi_images_live_cpu_ns(const struct swvi_images *images)
{
    uint64_t sum = 0;
    for (const struct swvi_image *image = images->live; image; image = image->next)
        sum += image->replaced ? 0 : cpu_ns_of(image->pid);
    return sum;
}

void swvi_images_close(struct swvi_images *images)
{
    for (struct swvi_image *image = images->live; image; image = image->next)
        image->ring->closed = 1;
    flush_waits(images);
    while (images->live) {
        drain(images->live);
        drop(&images->live);
    }
    swvi_keeper_stop(images->keeper);
    images->keeper = NULL;
    swvi_vms_close(&images->vms);
    swvi_spare_files_close(&images->files);
    swvi_notes_clear(&images->notes);
}
