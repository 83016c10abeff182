#include "hosts/lua/puc/position.h"

#include "hosts/lua/puc/frames.h"
#include "hosts/lua/puc/variables.h"

/* Leaves out the bytes that change as the program runs. */
static uint64_t hash_proto(const struct layout *layout, const struct proto *proto)
{
    uint64_t hash = word_at(proto->bytes, TAG_OFFSET) >> 8 * (MARK_OFFSET + 1 - TAG_OFFSET);
    for (size_t at = TAG_OFFSET + sizeof hash; at < layout->proto.size; at += sizeof hash)
        if (at != layout->proto.changing[0] && at != layout->proto.changing[1])
            hash = swvi_hash(swvi_hash(hash, 0), word_at(proto->bytes, at));
    return hash;
}

static void take_proto(const struct reader *reader, const struct call *call,
                       const struct proto *proto, int index, struct position *position)
{
    const __typeof__(reader->layout->proto) *fields = &reader->layout->proto;
    position->chunk = word_at(proto->bytes, fields->source);
    position->hash = hash_proto(reader->layout, proto);
    position->line = swvi_puc_line(reader, proto, index < 0 ? 0 : index);
    position->called = -1;
    position->flags = (call->saved_pc == proto->code ? POSITION_NOT_BEGUN : 0) |
                      (int_at(proto->bytes, fields->line_count) ? 0 : POSITION_STRIPPED);
    position->name = NULL;
}

/*
 * The index of the instruction that frame `index` is running. The interpreter keeps its bytecode
 * pointer in a register, and saves it in the call record only before an operation that may fail.
 * Between instructions the pointer may be in a scratch register.
 */
static int live_index(const struct reader *reader, const struct proto *proto, int index)
{
    uintptr_t pc = swvi_puc_place(reader, index, reader->build->execute_pc);
    int found = swvi_puc_index(proto, pc);
    if (swv_walk_frame(reader->walk, index)->flags & SWV_FRAME_INTERRUPTED)
        for (unsigned place = 0; found < -1 && place < PLACE_SLOT; place++)
            found = swvi_puc_index(proto, swvi_puc_place(reader, index, place));
    return found;
}

/* The innermost call may be at any instruction, so nothing is remembered of it. */
static NOINLINE bool locate_innermost(const struct reader *reader, const struct call *call,
                                      int running, struct position *position)
{
    struct proto proto;
    if (!swvi_puc_proto(reader, &position->function, call, &proto))
        return false;
    bool has_live = running >= 0 && reader->build->execute_pc != PLACE_NONE;
    int live = has_live ? live_index(reader, &proto, running) : -2;
    take_proto(reader, call, &proto, live >= -1 ? live : swvi_puc_index(&proto, call->saved_pc),
               position);
    if (has_live && live < -1 && position->line &&
        swv_walk_frame(reader->walk, running)->flags & SWV_FRAME_INTERRUPTED)
        position->flags |= POSITION_IN_DOUBT;
    return true;
}

/* A position travels in a memo as a frame, whose fields stand for its own. */
static void pack(struct position *position, swv_vm_frame *frame)
{
    *frame = (swv_vm_frame){.size = sizeof *frame,
                            .function_start = position->chunk,
                            .definition = position->hash,
                            .line = position->line,
                            .line_end = position->called,
                            .instance = position->flags};
    swvi_name_give(&position->text, frame);
}

static void unpack(const swv_vm_frame *frame, struct position *position)
{
    position->chunk = frame->function_start;
    position->hash = frame->definition;
    position->line = frame->line;
    position->called = frame->line_end;
    position->flags = frame->instance;
    position->name = frame->name;
}

static NOINLINE bool locate_anew(const struct reader *reader, const struct call *call,
                                 struct position *position, swv_vm_frame *frame)
{
    struct proto proto;
    if (!swvi_puc_constant_proto(reader, position->function.body, &proto) ||
        swvi_puc_index(&proto, call->saved_pc) < -1)
        return swv_walk_recall(reader->walk, 0, 0, NULL);
    take_proto(reader, call, &proto, swvi_puc_index(&proto, call->saved_pc), position);
    position->called = swvi_puc_called_register(reader, &proto, call->saved_pc);
    position->text.text[0] = '\0';
    if (position->called >= 0)
        position->flags |= swvi_puc_spell_call(reader, &proto, call->saved_pc, &position->text);
    pack(position, frame);
    swv_walk_remember(reader->walk, frame);
    return true;
}

bool swvi_puc_locate(const struct reader *reader, const struct thread *thread,
                     const struct call *call, int running, struct position *position)
{
    struct function *function = &position->function;
    bool is_innermost = call->at == thread->top_call;
    if (UNLIKELY(!swvi_puc_callee(reader, thread, call, is_innermost, function) || function->is_c))
        return false;
    if (is_innermost)
        return locate_innermost(reader, call, running, position);
    /* A prototype that may be garbage must be proved before a memo's reads are made again. */
    if (UNLIKELY(function->wild) && !swvi_puc_is_running(reader, function, call))
        return false;
    swv_vm_frame frame;
    frame.size = sizeof frame;
    uint64_t detail = swvi_memo_detail(MEMO_POSITION, call->saved_pc);
    if (UNLIKELY(!swv_walk_recall(reader->walk, function->body, detail, &frame)) &&
        !locate_anew(reader, call, position, &frame))
        return false;
    unpack(&frame, position);
    return true;
}
