#include "hosts/lua/jit/function.h"

#include "base/util.h"
#include "hosts/lua/jit/evidence.h"
#include "hosts/lua/jit/identity.h"

/* The digest of a chunk whose source says all. */
#define SHOWN_WHOLE 1

/* A path that the frame shows whole is left out, so that a file is the same however it is spelt. */
static uint64_t digest_chunk(const struct lj_reader *reader, const swv_vm_frame *frame,
                             uintptr_t text, size_t length)
{
    if (frame->flags & SWV_FRAME_SOURCE_FILE && frame->source_length <= SWV_MAX_SOURCE)
        return SHOWN_WHOLE;
    struct swvi_digest digest = {.walk = reader->walk,
                                 .read = reader->unsure ? swv_walk_read_wild : swv_walk_read};
    swvi_digest_memory(&digest, text, length);
    return swvi_digest_result(&digest);
}

/* The frame's definition is the chunk's digest, its line the kind, and its instance `is_digested`.
 */
static NOINLINE void describe_chunk(const struct lj_reader *reader, struct lj_chunk *chunk,
                                    swv_vm_frame *frame)
{
    uintptr_t text = lj_text_of(reader, chunk->name);
    long length = swvi_lj_read_string(reader, chunk->name, chunk->buffer, sizeof chunk->buffer);
    *frame = (swv_vm_frame){.size = sizeof *frame, .source = "?", .line = SWVI_CHUNK_LABEL};
    /* Stripped bytecode that was loaded from a string, with no name, is named by its own bytes. */
    if (length >= 0 && !(chunk->is_stripped && chunk->buffer[0] == '\033')) {
        size_t copied = length < SWVI_CHUNK_BUFFER ? (size_t)length : SWVI_CHUNK_BUFFER - 1;
        enum swvi_chunk_kind kind =
            swvi_chunk_set_source(frame, text, (size_t)length, chunk->buffer, copied);
        frame->instance = swvi_chunk_is_digested(frame, kind, (size_t)length);
        /* Other stripped bytecode is named after the file that holds it, which has no text. */
        if (chunk->is_stripped)
            frame->flags &= ~(uint32_t)SWV_FRAME_SOURCE_FILE;
        else
            frame->line = kind;
    }
    if (length >= 0)
        frame->definition = digest_chunk(reader, frame, text, (size_t)length);
    swv_walk_remember(reader->walk, frame);
}

static void open_chunk(const struct lj_reader *reader, const struct lj_proto *proto,
                       struct lj_chunk *chunk, swv_vm_frame *scratch)
{
    chunk->name = proto->chunk_name;
    chunk->is_stripped = !proto->lines;
    if (!swv_walk_recall(reader->walk, chunk->name,
                         swvi_memo_detail(LJ_MEMO_CHUNK, chunk->is_stripped), scratch))
        describe_chunk(reader, chunk, scratch);
    chunk->source = scratch->source;
    chunk->source_length = scratch->source_length;
    chunk->digest = scratch->definition;
    chunk->flags = scratch->flags;
    chunk->kind = (enum swvi_chunk_kind)scratch->line;
    chunk->is_digested = scratch->instance;
}

static NOINLINE void describe_anew(const struct lj_reader *reader, uintptr_t global,
                                   const struct lj_function *function, const struct lj_chunk *chunk,
                                   swv_vm_frame *frame)
{
    struct lj_reader exact = lj_exact(reader);
    *frame = (swv_vm_frame){.size = sizeof *frame,
                            .first_line = function->proto.first_line,
                            .flags = chunk->flags | SWV_FRAME_NAME_HINT,
                            .kind = SWV_KIND_INTERPRETED};
    if (global)
        swvi_lj_identify(&exact, global, function, chunk, frame);
    if (frame->flags & SWV_FRAME_SOURCE_FILE && frame->first_line > 0 && frame->definition)
        swvi_lj_give_evidence(&exact, function, &frame->evidence);
    swv_walk_remember(reader->walk, frame);
}

void swvi_lj_describe_function(const struct lj_reader *reader, uintptr_t global,
                               const struct lj_function *function, struct lj_chunk *chunk,
                               swv_vm_frame *frame)
{
    const struct lj_proto *proto = &function->proto;
    frame->size = sizeof *frame;
    if (!chunk->name || chunk->name != proto->chunk_name || chunk->is_stripped != !proto->lines)
        open_chunk(reader, proto, chunk, frame);
    uint64_t setting =
        lj_shape(proto) ^ swvi_hash(chunk->digest, global ^ (uint64_t)chunk->kind << 56);
    if (!swv_walk_recall(reader->walk, function->code, swvi_memo_detail(LJ_MEMO_FUNCTION, setting),
                         frame))
        describe_anew(reader, global, function, chunk, frame);
    frame->source = chunk->source;
    frame->source_length = chunk->source_length;
}
