/* A captured stack as records of the ring. */
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/arch.h"
#include "runtime/sampler/state.h"
#include "weave/owner.h"
#include "weave/text.h"

#define NAME_REFRESH_NS 50000000U

/* Ids whose definitions are committed. One that is pushed out is only sent again. */
static _Atomic uint64_t sent[16384];

static bool was_sent(uint64_t id)
{
    return atomic_load_explicit(&sent[id % ARRAY_LENGTH(sent)], memory_order_acquire) == id;
}

/* Returns the id, or 0 if the ring is full. */
static uint64_t define(const struct swvi_run_state *run, uint64_t id,
                       const struct swvi_piece *pieces, size_t count)
{
    if (!swvi_ring_append(run->desc.ring, pieces, count))
        return 0;
    atomic_store_explicit(&sent[id % ARRAY_LENGTH(sent)], id, memory_order_release);
    return id;
}

static uint64_t make_id(const struct swvi_run_state *run, enum swvi_record_type type, uint64_t hash)
{
    return swvi_hash(run->salt + type, hash) | (uint64_t)1 << 63;
}

static uint64_t define_frame(const struct swvi_run_state *run, uint64_t id, struct swvi_record head,
                             const swv_frame *frame)
{
    struct swvi_wire_frame fixed;
    struct swvi_piece pieces[1 + WIRE_FRAME_PIECES] = {{&head, sizeof head}};
    swvi_wire_frame_write(frame, head.type == RECORD_MODULE, &fixed, pieces + 1);
    return define(run, id, pieces, ARRAY_LENGTH(pieces));
}

static bool send_module(const struct swvi_run_state *run, const swv_module *module)
{
    uint64_t id = make_id(run, RECORD_MODULE, module->id);
    struct swvi_record head = {.type = RECORD_MODULE, .id = module->id};
    return was_sent(id) || define_frame(run, id, head, &(swv_frame){.module = module});
}

static uint64_t hash_text(const char *text)
{
    return !text ? 0 : LIKELY(swvi_is_owner) ? swvi_text_hash(text) : swvi_hash_text(text);
}

/* The parts are hashed apart and then added, so that the processor can work on them all at once. */
static uint64_t hash_frame(const swv_frame *frame, uintptr_t pc)
{
    uint64_t marks = (uint64_t)frame->flags << 32 | (uint32_t)frame->kind << 16 |
                     (uint32_t)frame->trust << 8 | frame->tier;
    uint64_t hash = swvi_hash(swvi_hash(frame->module ? frame->module->id : 0, pc), marks) +
                    swvi_hash(1, frame->function_start);
    if (!frame->name && !frame->source && !frame->vm && !frame->definition)
        return hash;
    uint64_t lines =
        swvi_hash(2, (uint64_t)(uint32_t)frame->line << 32 | (uint32_t)frame->first_line);
    lines = swvi_hash(lines, (uint64_t)(uint32_t)frame->line_end << 32 | frame->instance);
    uint64_t function = swvi_hash(3, frame->definition);
    for (size_t i = 0; i < ARRAY_LENGTH(frame->evidence.bits); i++)
        function = swvi_hash(function, frame->evidence.bits[i]);
    uint64_t texts = swvi_hash(swvi_hash(4, hash_text(frame->name)), hash_text(frame->source));
    return hash + lines + function + swvi_hash(texts, hash_text(frame->vm));
}

/* An interpreted frame is the same frame wherever its interpreter stands. */
static uintptr_t pc_of(const swv_frame *frame)
{
    bool hosted = frame->kind == SWV_KIND_INTERPRETED && !(frame->flags & SWV_FRAME_PHYSICAL);
    return hosted ? 0 : frame->pc;
}

static NOINLINE bool send_frame(const struct swvi_run_state *run, uint64_t id,
                                const swv_frame *frame)
{
    if (frame->module && !send_module(run, frame->module))
        return false;
    swv_frame sent_frame = *frame;
    sent_frame.pc = pc_of(frame);
    return define_frame(run, id, (struct swvi_record){.type = RECORD_FRAME, .id = id}, &sent_frame);
}

/*
 * Lists the ids of up to `limit` frames, and returns how many. Between samples the host pushes
 * `sent` out of the processor's caches, so all of its entries are fetched at once.
 */
static size_t list_frames(const struct swvi_run_state *run, const swv_stack *stack, size_t limit,
                          struct swvi_sample_record *sample)
{
    size_t count = 0;
    for (const swv_frame *frame = NULL; count < limit && (frame = swv_stack_next(stack, frame));) {
        uint64_t id = make_id(run, RECORD_FRAME, hash_frame(frame, pc_of(frame)) + sample->epoch);
        __builtin_prefetch(&sent[id % ARRAY_LENGTH(sent)]);
        sample->frames[count++] = id;
    }
    return count;
}

/* Returns false if the ring is full. */
static bool send_new_frames(const struct swvi_run_state *run, const swv_stack *stack,
                            const uint64_t *ids, size_t count)
{
    const swv_frame *frame = NULL;
    for (size_t i = 0; i < count; i++) {
        frame = swv_stack_next(stack, frame);
        if (UNLIKELY(!was_sent(ids[i])) && !send_frame(run, ids[i], frame))
            return false;
    }
    return true;
}

static uint64_t labels_id(const struct swvi_run_state *run, uint64_t hash, uint32_t count,
                          struct swvi_piece text)
{
    uint64_t id = make_id(run, RECORD_LABELS, hash);
    if (was_sent(id))
        return id;
    struct swvi_labels_record record = {{.type = RECORD_LABELS, .id = id}, count};
    struct swvi_piece pieces[] = {{&record, sizeof record}, text};
    return define(run, id, pieces, ARRAY_LENGTH(pieces));
}

/* Returns false if the ring is full. */
static bool set_labels(const struct swvi_run_state *run, struct swvi_sample_record *sample,
                       struct swvi_sample_labels *tasks)
{
    const struct swvi_labels *own =
        atomic_load_explicit(&swvi_sampler_tls.labels, memory_order_acquire);
    sample->labels = 0;
    if (tasks && tasks->count) {
        if (own)
            swvi_labels_add_missing(tasks, own->text, own->size);
        sample->labels =
            labels_id(run, swvi_hash_bytes(0, tasks->text, tasks->size) + sample->epoch,
                      tasks->count, (struct swvi_piece){tasks->text, tasks->size});
    } else if (own && own->count) {
        sample->labels = labels_id(run, own->hash + sample->epoch, own->count,
                                   (struct swvi_piece){own->text, own->size});
    } else {
        return true;
    }
    return sample->labels != 0;
}

static bool append_sample(const struct swvi_run_state *run, struct swvi_thread *thread,
                          uint64_t time_ns, uint64_t weight)
{
    thread->sample->head = (struct swvi_record){.type = RECORD_SAMPLE, .id = time_ns};
    thread->sample->weight = weight < UINT32_MAX ? (uint32_t)weight : UINT32_MAX;
    struct swvi_piece whole = {thread->sample, thread->meter.sample_size};
    return swvi_ring_append(run->desc.ring, &whole, 1);
}

size_t swvi_sample_encode(const struct swvi_run_state *run, struct swvi_sample_record *sample,
                          const swv_stack *stack, struct swvi_sample_labels *tasks)
{
    sample->epoch = atomic_load_explicit(&run->desc.ring->epoch, memory_order_relaxed);
    if (!set_labels(run, sample, tasks))
        return 0;
    if (run->desc.after_capture)
        run->desc.after_capture(run->desc.ring, stack);
    size_t count = list_frames(run, stack, 2 * (size_t)run->desc.sampling.max_depth, sample);
    if (!send_new_frames(run, stack, sample->frames, count))
        return 0;
    sample->stack_flags = stack->flags;
    sample->end = count < stack->frame_count ? SWV_END_DEPTH : stack->end;
    sample->activity = stack->activity;
    return sizeof *sample + count * sizeof *sample->frames;
}

bool swvi_sample_send(const struct swvi_run_state *run, struct swvi_thread *self,
                      const swv_stack *stack, struct swvi_sample_labels *tasks, uint64_t time_ns,
                      uint64_t weight)
{
    struct swvi_sample_record *sample = self->sample;
    if (time_ns - self->meter.named_ns > NAME_REFRESH_NS) {
        self->meter.named_ns = time_ns;
        swvi_syscall(SYS_prctl, PR_GET_NAME, (long)sample->thread_name, 0, 0, 0, 0);
    }
    sample->tid = (uint32_t)self->tid;
    self->meter.sample_size = swvi_sample_encode(run, sample, stack, tasks);
    return self->meter.sample_size && append_sample(run, self, time_ns, weight);
}

/* It keeps its time, by which its code is named: that code may have been replaced since. */
bool swvi_sample_repeat(const struct swvi_run_state *run, struct swvi_thread *thread,
                        uint64_t weight)
{
    return thread->meter.sample_size && append_sample(run, thread, thread->sample->head.id, weight);
}
