#include "hosts/lua/jit/position_memo.h"

#include <stdatomic.h>

#include "base/util.h"

/* The frame's definition is the digest, and its first line the count of levels. */
static void pack(const struct lj_position *position, int index, uint64_t digest,
                 swv_vm_frame *frame)
{
    const struct lj_level *level = &position->levels[index];
    *frame = (swv_vm_frame){.size = sizeof *frame,
                            .line = level->line,
                            .line_end = level->line_end,
                            .first_line = position->count,
                            .kind = level->is_doubtful,
                            .tier = level->is_as_loaded,
                            .definition = digest,
                            .evidence = {{level->closure, level->code, level->pc}}};
}

static struct lj_level unpack(const swv_vm_frame *frame)
{
    return (struct lj_level){.closure = frame->evidence.bits[0],
                             .code = frame->evidence.bits[1],
                             .pc = frame->evidence.bits[2],
                             .line = frame->line,
                             .line_end = frame->line_end,
                             .is_doubtful = frame->kind,
                             .is_as_loaded = frame->tier};
}

static uint64_t digest_inlined(const struct lj_position *position)
{
    uint64_t digest = 0;
    for (int i = 1; i < position->count; i++) {
        const struct lj_level *level = &position->levels[i];
        digest = swvi_hash(swvi_hash(swvi_hash(digest, level->closure), level->code), level->pc);
        digest = swvi_hash(digest, (uint64_t)level->line << 32 | (uint32_t)level->line_end);
        digest = swvi_hash(digest, 2U * level->is_doubtful + level->is_as_loaded);
    }
    return digest;
}

/*
 * A large program has so many places in traces that most are sampled only once, and their memos
 * would push out those of functions. So a place is remembered when it is met again.
 */
static bool was_met(uint64_t hash)
{
    static _Atomic uint16_t met[2048];
    _Atomic uint16_t *entry = &met[hash % ARRAY_LENGTH(met)];
    uint16_t tag = (uint16_t)(hash >> 48);
    if (atomic_load_explicit(entry, memory_order_relaxed) == tag)
        return true;
    atomic_store_explicit(entry, tag, memory_order_relaxed);
    return false;
}

NOINLINE bool swvi_lj_recall_position(swv_walk *walk, const struct lj_question *question,
                                      struct lj_position *position)
{
    uint64_t detail = swvi_hash(swvi_hash(0, question->global), question->closure);
    detail = swvi_hash(swvi_hash(detail, question->base), question->snapshot << 2 | question->wait);
    swv_vm_frame frame;
    frame.size = sizeof frame;
    if (!swv_walk_recall(walk, question->trace, swvi_memo_detail(LJ_MEMO_POSITION, detail),
                         &frame)) {
        if (!was_met(swvi_hash(detail, question->trace)))
            swv_walk_recall(walk, 0, 0, NULL);
        return false;
    }
    uint64_t digest = frame.definition;
    position->count = frame.first_line;
    position->levels[0] = unpack(&frame);
    for (int i = 1; i < position->count; i++) {
        if (!swvi_recall_quietly(walk, digest, swvi_memo_detail(LJ_MEMO_POSITION, (unsigned)i),
                                 &frame))
            return false;
        position->levels[i] = unpack(&frame);
    }
    return true;
}

NOINLINE void swvi_lj_remember_position(swv_walk *walk, const struct lj_position *position)
{
    uint64_t digest = digest_inlined(position);
    swv_vm_frame frame;
    pack(position, 0, digest, &frame);
    swv_walk_remember(walk, &frame);
    for (int i = 1; i < position->count; i++) {
        if (swv_walk_recall(walk, digest, swvi_memo_detail(LJ_MEMO_POSITION, (unsigned)i), &frame))
            continue;
        pack(position, i, digest, &frame);
        swv_walk_remember(walk, &frame);
    }
}
