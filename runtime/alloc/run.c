/*
 * Sends the sampled blocks, and their ends, to the recorder. The stack is captured in the thread
 * that allocates, with the calls that a signal handler would use.
 */
#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <ucontext.h>

#include "base/recovery.h"
#include "base/thread.h"
#include "runtime/alloc/parts.h"
#include "runtime/sampler/state.h"
#include "weave/owner.h"

#define NAME_REFRESH_NS (5 * NS_PER_MS)
#define PATIENCE_NS NS_PER_SECOND

/* What a sample needs of the stack, with a fault or a signal on top. */
#define SAMPLE_STACK_BYTES ((uintptr_t)24 << 10)

/* In a page that any fork wipes, also one that runs no fork handlers. */
static struct access {
    _Atomic(struct swvi_ring *) ring;
    _Atomic unsigned users; /* threads that may have read `ring` */
} * shared;

static struct swvi_run_state run;
static _Atomic uint64_t next_serial = 1;

/* The memory for one capture. Its two buffers follow it. Threads share these, and none is freed. */
struct swvi_room {
    struct swvi_room *next;
    atomic_bool is_taken;
    uint32_t depth;
    bool has_context, is_resize;
    ucontext_t context;
    struct swvi_task_labels labels;
    struct swvi_block_event event;
    struct swvi_sample_record *sample;
    size_t sample_size;
    uint64_t named_ns;      /* when the thread in the sample was asked for its name */
    const uint64_t *frames; /* the sample's, less our own */
};

static _Atomic(struct swvi_room *) rooms;

/* It is raised before `users`, and lowered after. */
static SIGNAL_SAFE_TLS volatile unsigned own_holds;

static void release_ring(void)
{
    shared->users--;
    own_holds--;
}

static struct swvi_ring *hold_ring(void)
{
    if (!shared || !shared->ring)
        return NULL;
    own_holds++;
    shared->users++;
    struct swvi_ring *ring = shared->ring;
    if (ring && !ring->closed && !ring->dormant)
        return ring;
    release_ring();
    return NULL;
}

/* Our own frames take a few of the places. */
static uint32_t depth_to_capture(void)
{
    return run.desc.sampling.max_depth + 4;
}

static struct swvi_room *take_room(void)
{
    uint32_t depth = depth_to_capture();
    struct swvi_room *room;
    for (room = rooms; room; room = room->next)
        if (room->depth >= depth && !room->is_taken && !atomic_exchange(&room->is_taken, true))
            return room;
    size_t before_sample = sizeof *room + SWV_CAPTURE_BYTES(depth);
    size_t size = before_sample + sizeof *room->sample + 2 * (size_t)depth * sizeof(uint64_t);
    long memory = SYSTEM(mmap, 0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory < 0)
        return NULL;
    room = (struct swvi_room *)memory;
    room->is_taken = true;
    room->depth = depth;
    room->sample = (struct swvi_sample_record *)(memory + before_sample);
    room->next = rooms;
    while (!atomic_compare_exchange_weak(&rooms, &room->next, room))
        continue;
    return room;
}

static void leave_room(struct swvi_room *room)
{
    if (room)
        atomic_store_explicit(&room->is_taken, false, memory_order_release);
}

static NOINLINE void work_from_context(struct swvi_room *room, void (*work)(void *room),
                                       bool has_stack)
{
    getcontext(&room->context);
    struct swvi_thread_entry *self = swvi_thread_self();
    if (has_stack) {
        work(room);
    } else if (self) {
        uint64_t mask = swvi_change_mask(SIG_BLOCK, ASYNC_SIGNALS);
        swvi_call_on_our_stack(self, work, room);
        swvi_set_mask(mask);
    }
}

/*
 * Does work that captures. A caller on a fiber, or near the end of its stack, may have no space for
 * that. The work then moves to the stack of the thread's handler, or is not done if there is none.
 * Only a sampler's capture asks for labels, and that needs a context too.
 */
static void work_in(struct swvi_room *room, void (*work)(void *room))
{
    uintptr_t sp = (uintptr_t)__builtin_frame_address(0), low = sp - SAMPLE_STACK_BYTES;
    bool has_stack =
        (swvi_own_stack_holds(low) || swvi_own_stack_learn(low)) && swvi_own_stack_holds(sp);
    room->has_context = !has_stack || swvi_tasks_have_labels;
    if (room->has_context)
        work_from_context(room, work, has_stack);
    else
        work(room);
}

/* Returns NULL if it fails. */
static ALWAYS_INLINE const swv_stack *capture(struct swvi_room *room, bool with_labels)
{
    const struct swvi_sampling *sampling = &run.desc.sampling;
    swv_capture_options options = {.size = sizeof options,
                                   .flags = sampling->capture_flags,
                                   .unwinder = sampling->unwinder,
                                   .max_scan = sampling->max_scan};
    uint32_t depth = depth_to_capture(); /* a new run may have begun since the room was taken */
    size_t size = SWV_CAPTURE_BYTES(depth < room->depth ? depth : room->depth);
    const swv_stack *stack = NULL;
    room->labels.found.count = room->labels.found.size = 0;
    swvi_recovery_recheck();
    const ucontext_t *context = room->has_context ? &room->context : NULL;
    struct swvi_sample_parts parts = {.labels = with_labels ? &room->labels : NULL,
                                      .named = &run.desc.ring->named};
    int count = context && swvi_owner.capture_sample
                    ? swvi_owner.capture_sample(context, &options, room + 1, size, &stack, &parts)
                    : swv_capture(context, &options, room + 1, size, &stack);
    return count > 0 ? stack : NULL;
}

/* System calls are half the cost of a sample, so the answers are kept for a while. */
static void name_thread(struct swvi_room *room)
{
    const struct swvi_thread_entry *entry = swvi_thread_self();
    struct swvi_sample_record *sample = room->sample;
    uint32_t tid = (uint32_t)(entry ? entry->tid : SYSTEM(gettid));
    if (tid == sample->tid && sample->head.id - room->named_ns < NAME_REFRESH_NS)
        return;
    sample->tid = tid;
    room->named_ns = sample->head.id;
    SYSTEM(prctl, PR_GET_NAME, sample->thread_name);
}

/* Returns how many of the innermost frames are ours, and sets the pc of the next. */
static size_t count_own_frames(const swv_stack *stack, uintptr_t *caller)
{
    const swv_frame *first = swv_stack_next(stack, NULL), *frame = first;
    size_t count = 0;
    for (; frame && frame->module && first->module && frame->module->id == first->module->id;
         frame = swv_stack_next(stack, frame))
        count++;
    *caller = frame ? frame->pc : 0;
    return count;
}

/* Sets the sample's size only if it succeeds. */
static void describe_sample(void *argument)
{
    struct swvi_room *room = argument;
    if (run.desc.before_capture)
        run.desc.before_capture(run.desc.ring);
    struct swvi_sample_record *sample = room->sample;
    sample->head = (struct swvi_record){.id = swvi_clock_ns(CLOCK_MONOTONIC)};
    const swv_stack *stack = capture(room, swvi_tasks_have_labels);
    size_t size = stack ? swvi_sample_encode(&run, sample, stack, &room->labels.found) : 0;
    if (!size)
        return;
    uintptr_t caller;
    size_t count = (size - sizeof *sample) / sizeof *sample->frames;
    size_t own = count_own_frames(stack, &caller);
    own = own < count ? own : count;
    room->frames = sample->frames + own;
    room->sample_size = size - own * sizeof *sample->frames;
    sample->weight = 1;
    name_thread(room);
    swvi_heaps_meet(&run.desc.ring->allocations, stack);
    room->event.flags = swvi_heaps_are_closing(stack) ? BLOCK_IN_SHUTDOWN : 0;
    if (!room->event.allocator && room->is_resize && swvi_heaps_own_call(caller))
        room->event.allocator = caller;
}

/* While the recorder is behind, few samples are kept, and those weigh as much as all. */
static uint64_t thin_out(const struct swvi_ring *ring, uint64_t weight)
{
    uint64_t intervals = swvi_ring_least_weight(ring), least = intervals * swvi_interval;
    if (intervals <= 1 || weight >= least)
        return weight;
    swvi_trouble(&run, SWV_TROUBLE_BEHIND);
    return swvi_random_below(least) < weight ? least : 0;
}

/* Captures the stack of a sample. Returns NULL if there is to be none. */
static struct swvi_room *prepare(size_t size, uint64_t weight, uintptr_t allocator, bool is_resize)
{
    struct swvi_ring *ring = weight ? hold_ring() : NULL;
    if (!ring)
        return NULL;
    int saved_errno = errno;
    struct swvi_room *room = NULL;
    if ((weight = thin_out(ring, weight))) {
        /* The last of the ring is kept for the ends of blocks, which would otherwise seem leaks. */
        room = swvi_ring_least_weight(ring) ? take_room() : NULL;
        if (room) {
            room->event =
                (struct swvi_block_event){.size = size, .weight = weight, .allocator = allocator};
            room->is_resize = is_resize;
            room->sample_size = 0;
            work_in(room, describe_sample);
        }
        if (!room || !room->sample_size) {
            ring->allocations.lost_bytes += weight;
            leave_room(room);
            room = NULL;
        }
    }
    release_ring();
    errno = saved_errno;
    return room;
}

static void track(struct swvi_ring *ring, const void *block, uint64_t serial)
{
    if (!swvi_blocks_add(block, serial))
        ring->allocations.troubles |= ALLOC_UNTRACKED;
}

static void send_end(struct swvi_ring *ring, uint64_t serial, uint64_t flags)
{
    struct swvi_record head = {.type = RECORD_BLOCK, .id = swvi_clock_ns(CLOCK_MONOTONIC)};
    struct swvi_block_event event = {.serial = serial, .flags = flags, .next_serial = next_serial};
    struct swvi_piece pieces[] = {{&head, sizeof head}, {&event, sizeof event}};
    if (serial >= ring->allocations.first_serial &&
        !swvi_ring_append(ring, pieces, ARRAY_LENGTH(pieces)))
        ring->allocations.troubles |= ALLOC_FREES_LOST;
}

static void send_block(struct swvi_ring *ring, struct swvi_room *room, const void *block)
{
    /* If the address is still listed, its last block was freed in a way that no hook sees. */
    uint64_t stale = swvi_may_be_sampled(block) ? swvi_blocks_take(block) : 0;
    if (stale)
        send_end(ring, stale, 0);
    struct swvi_record head = {.type = RECORD_BLOCK, .id = room->sample->head.id};
    room->event.serial = next_serial++;
    struct swvi_piece pieces[] = {{&head, sizeof head},
                                  {&room->event, sizeof room->event},
                                  {room->sample, sizeof *room->sample},
                                  {room->frames, room->sample_size - sizeof *room->sample}};
    if (swvi_ring_append(ring, pieces, ARRAY_LENGTH(pieces)))
        track(ring, block, room->event.serial);
    else
        ring->allocations.lost_bytes += room->event.weight;
}

void swvi_block_made(const void *block, size_t size, uint64_t weight, uintptr_t allocator)
{
    struct swvi_resize made = {.room = block ? prepare(size, weight, allocator, false) : NULL};
    swvi_resize_end(&made, block);
}

static void describe_end(void *argument)
{
    struct swvi_room *room = argument;
    const swv_stack *stack = capture(room, false);
    bool is_collected = stack && stack->activity == SWV_ACTIVITY_GC && swvi_heaps_free_late();
    room->event.flags = swvi_heaps_are_closing(stack) ? BLOCK_IN_SHUTDOWN
                        : is_collected                ? BLOCK_COLLECTED
                                                      : 0;
}

static uint64_t why_freed(void)
{
    bool needs_stack = swvi_heaps_free_late() || swvi_heaps_have_closers();
    struct swvi_room *room = needs_stack ? take_room() : NULL;
    if (!room)
        return swvi_heaps_are_closing(NULL) ? BLOCK_IN_SHUTDOWN : 0;
    room->event.flags = 0;
    work_in(room, describe_end);
    uint64_t flags = room->event.flags;
    leave_room(room);
    return flags;
}

void swvi_block_freed(const void *block)
{
    uint64_t serial = swvi_blocks_take(block);
    struct swvi_ring *ring = serial ? hold_ring() : NULL;
    if (!ring)
        return;
    int saved_errno = errno;
    send_end(ring, serial, why_freed());
    release_ring();
    errno = saved_errno;
}

/* The old block leaves the list now, since another thread may be given its address at any time. */
struct swvi_resize swvi_resize_begin(const void *old, size_t size, bool has_passed,
                                     uintptr_t allocator)
{
    uint64_t weight = has_passed ? 0 : swvi_bytes_weigh(size);
    return (struct swvi_resize){.old = old,
                                .size = size,
                                .old_serial = swvi_may_be_sampled(old) ? swvi_blocks_take(old) : 0,
                                .room = prepare(size, weight, allocator, true)};
}

void swvi_resize_end(const struct swvi_resize *resize, const void *block)
{
    struct swvi_ring *ring = resize->old_serial || resize->room ? hold_ring() : NULL;
    if (ring) {
        int saved_errno = errno;
        /* A size of 0 frees the block, which is how some programs free all of theirs. */
        if (resize->old_serial && !block && resize->size)
            track(ring, resize->old, resize->old_serial);
        else if (resize->old_serial)
            send_end(ring, resize->old_serial, resize->size ? 0 : why_freed());
        if (resize->room && block)
            send_block(ring, resize->room, block);
        release_ring();
        errno = saved_errno;
    }
    leave_room(resize->room);
}

static uint64_t choose_seed(bool just_forked)
{
    static uint64_t given;
    const char *text = just_forked ? NULL : secure_getenv("STACKWEAVE_ALLOC_SEED");
    if (text)
        given = strtoull(text, NULL, 10);
    return given ? given : swvi_clock_ns(CLOCK_MONOTONIC);
}

int swvi_alloc_begin(const struct swvi_run_desc *desc)
{
    static uint32_t troubles;
    struct swvi_alloc_status *status = &desc->ring->allocations;
    swvi_interval = desc->sampling.interval;
    swvi_bytes_restart(choose_seed(desc->just_forked));
    if (!shared) {
        void *page =
            mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (page == MAP_FAILED)
            return -ENOMEM;
        madvise(page, sizeof *shared, MADV_WIPEONFORK);
        shared = page;
        troubles = swvi_hook_malloc();
    }
    if (!desc->just_forked)
        swvi_heaps_hook(status);
    status->troubles |= troubles;
    status->first_serial = next_serial;
    run.desc = *desc;
    run.salt = swvi_hash(~run.salt, swvi_clock_ns(CLOCK_MONOTONIC));
    shared->ring = desc->ring;
    return 0;
}

bool swvi_alloc_end(void)
{
    if (!shared)
        return true;
    shared->ring = NULL;
    uint64_t start_ns = swvi_clock_ns(CLOCK_MONOTONIC);
    while (shared->users) {
        if (own_holds || swvi_clock_ns(CLOCK_MONOTONIC) - start_ns > PATIENCE_NS)
            return false;
        swvi_nap_us(50);
    }
    return true;
}

/* An emulator may not have wiped the page. */
void swvi_alloc_after_fork(void)
{
    if (shared) {
        shared->ring = NULL;
        shared->users = 0;
    }
    for (struct swvi_room *room = rooms; room; room = room->next)
        if (room->is_taken)
            room->is_taken = false;
}
