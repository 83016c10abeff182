#include "hosts/lua/puc/function.h"

#include "base/util.h"
#include "hosts/lua/puc/evidence.h"
#include "hosts/lua/puc/identity.h"
#include "hosts/lua/puc/text.h"

/* The digest of a chunk whose source says all. One of 0 says that the name could not be read. */
#define SHOWN_WHOLE 1

static struct string chunk_name(const struct reader *reader, const struct chunk *chunk)
{
    struct string name;
    return swvi_puc_string(reader, chunk->name, false, &name) ? name : (struct string){0};
}

/*
 * The frame's definition is the chunk's digest, its line the kind, and its instance `is_digested`.
 * A path that the frame shows whole is left out of the digest, so that a file is the same however
 * it was spelt.
 */
static NOINLINE void describe_chunk(const struct reader *reader, struct chunk *chunk,
                                    swv_vm_frame *frame)
{
    struct string name = chunk_name(reader, chunk);
    size_t copied = name.length < sizeof chunk->buffer ? name.length : sizeof chunk->buffer;
    *frame = (swv_vm_frame){.size = sizeof *frame, .source = "?", .line = SWVI_CHUNK_LABEL};
    if (name.text && (!copied || peek(reader, chunk->buffer, name.text, copied)))
        frame->line = swvi_chunk_set_source(frame, name.text, name.length, chunk->buffer, copied);
    frame->definition = SHOWN_WHOLE;
    if (!(frame->flags & SWV_FRAME_SOURCE_FILE) || frame->source_length > SWV_MAX_SOURCE) {
        struct swvi_digest digest = {.walk = reader->walk, .read = swv_walk_read};
        swvi_digest_memory(&digest, name.text, name.length);
        frame->definition = swvi_digest_result(&digest);
    }
    frame->instance = swvi_chunk_is_digested(frame, (enum swvi_chunk_kind)frame->line, name.length);
    swv_walk_remember(reader->walk, frame);
}

static void open_chunk(const struct reader *reader, struct chunk *chunk, swv_vm_frame *scratch)
{
    if (!swv_walk_recall(reader->walk, chunk->name, MEMO_CHUNK, scratch))
        describe_chunk(reader, chunk, scratch);
    chunk->source = scratch->source;
    chunk->source_length = scratch->source_length;
    chunk->digest = scratch->definition;
    chunk->flags = scratch->flags;
    chunk->is_digested = scratch->instance;
    chunk->kind = (enum swvi_chunk_kind)scratch->line;
}

/*
 * The evidence, and the place of the definition in a text, are found before reads are noted. They
 * may take far more reading than the digest, which stands for them.
 */
static NOINLINE void describe_anew(const struct reader *reader, uintptr_t at,
                                   const struct chunk *chunk, uint64_t detail,
                                   struct swvi_name *name, swv_vm_frame *frame)
{
    struct proto read;
    const struct proto *proto = &read;
    if (!swvi_puc_constant_proto(reader, at, &read)) {
        *frame = (swv_vm_frame){.size = sizeof *frame, .kind = SWV_KIND_INTERPRETED};
        return;
    }
    int first_line = (int32_t)int_at(proto->bytes, reader->layout->proto.first_line);
    *frame = (swv_vm_frame){.size = sizeof *frame,
                            .first_line = first_line,
                            .flags = chunk->flags | SWV_FRAME_NAME_HINT,
                            .kind = SWV_KIND_INTERPRETED};
    size_t start = 0;
    bool is_in_text =
        first_line && chunk->kind == SWVI_CHUNK_TEXT && chunk->digest &&
        swvi_puc_find_definition(reader, proto, chunk_name(reader, chunk), &start, name);
    if (first_line > 0 && chunk->flags & SWV_FRAME_SOURCE_FILE)
        swvi_puc_give_evidence(reader, proto, &frame->evidence);
    if (swv_walk_recall(reader->walk, proto->at, detail, frame))
        return;
    swvi_puc_identify(reader, proto, chunk->digest, chunk->kind, frame);
    if (chunk->is_digested &&
        (uint32_t)first_line != int_at(proto->bytes, reader->layout->proto.last_line))
        frame->instance = 0;
    *name = (struct swvi_name){{0}};
    if (!first_line)
        swvi_name_append(name, "main chunk");
    else if (is_in_text && frame->definition)
        swvi_puc_name_in_text(reader, chunk_name(reader, chunk), start, name);
    if (!frame->definition)
        frame->evidence = (swv_evidence){{0}};
    swvi_name_give(name, frame);
    swv_walk_remember(reader->walk, frame);
}

void swvi_puc_describe_function(const struct reader *reader, const struct position *position,
                                struct chunk *chunk, struct swvi_name *name, swv_vm_frame *frame)
{
    if (chunk->name != position->chunk) {
        chunk->name = position->chunk;
        open_chunk(reader, chunk, frame);
    }
    uintptr_t at = position->function.body;
    uint64_t detail =
        swvi_memo_detail(MEMO_FUNCTION, position->hash + chunk->digest * 4 + chunk->kind);
    if (UNLIKELY(!swvi_recall_quietly(reader->walk, at, detail, frame)))
        describe_anew(reader, at, chunk, detail, name, frame);
    frame->source = chunk->source;
    frame->source_length = chunk->source_length;
}
