#include "hosts/v8/branches.h"

#include <string.h>

#include "base/util.h"

#define PIECE_BYTES 256
#define DISTANCE_BYTES 4

/* No jump is looked for further back than this, or further ahead than the other. */
#define LOOK_BACK (64 << 10)
#define LOOK_AHEAD (4 << 10)

enum {
    JUMP = 0xe9,
    SHORT_JUMP = 0xeb,
    ESCAPE = 0x0f,
    CONDITIONAL = 0x80, /* after the escape, with the condition in its lower half */
    RETURN = 0xc3,
    RETURN_AND_POP = 0xc2,
    TRAP = 0xcc
};

/* Whether the instruction before this place never goes on to it. */
static bool only_jumps_reach(const struct v8_heap *heap, uintptr_t place)
{
    uint8_t before[5];
    return v8_read(heap, before, place - sizeof before, sizeof before) &&
           (before[0] == JUMP || before[2] == RETURN_AND_POP || before[3] == SHORT_JUMP ||
            before[4] == RETURN || before[4] == TRAP);
}

static void note(const struct v8_heap *heap, const struct v8_code *code,
                 const struct v8_deopt *deopt, uint32_t offset, struct v8_branch branch,
                 struct v8_branches *branches)
{
    if (v8_exit_at(deopt, branch.to) != V8_NO_EXIT) {
        if (branch.from < offset)
            branches->check_before = branch;
        else if (!branches->check_after.to)
            branches->check_after = branch;
    } else if (branch.to <= offset && branch.to > branches->way_in.to &&
               only_jumps_reach(heap, code->start + branch.to)) {
        branches->way_in = branch;
    }
}

bool swvi_v8_find_branches(const struct v8_heap *heap, const struct v8_code *code,
                           const struct v8_deopt *deopt, uint32_t offset,
                           struct v8_branches *branches)
{
    uint8_t piece[1 + PIECE_BYTES + DISTANCE_BYTES];
    uint32_t end = code->size - offset < LOOK_AHEAD ? code->size : offset + LOOK_AHEAD;
    *branches = (struct v8_branches){0};
    for (uint32_t at = offset > LOOK_BACK ? offset - LOOK_BACK : 1;
         at + DISTANCE_BYTES < end && !branches->check_after.to; at += PIECE_BYTES) {
        uint32_t count = end - DISTANCE_BYTES - at;
        if (count > PIECE_BYTES)
            count = PIECE_BYTES;
        if (!v8_read(heap, piece, code->start + at - 1, 1 + count + DISTANCE_BYTES))
            return false;
        for (uint32_t i = 0; i < count; i++) {
            uint32_t distance;
            memcpy(&distance, &piece[i + 2], sizeof distance);
            bool is_conditional = piece[i] == ESCAPE && (piece[i + 1] & 0xf0) == CONDITIONAL;
            if (UNLIKELY(is_conditional || piece[i + 1] == JUMP) && distance < code->size)
                note(heap, code, deopt, offset,
                     (struct v8_branch){at + i, at + i + 1 + DISTANCE_BYTES + distance}, branches);
        }
    }
    return true;
}

NOINLINE bool swvi_v8_is_in_line(const struct v8_heap *heap, const struct v8_code *code,
                                 uint32_t offset)
{
    const uint32_t epilogue = 0x488be55d; /* mov rsp, rbp; pop rbp */
    struct v8_stream stream;
    uint32_t end = code->size - offset < LOOK_BACK ? code->size : offset + LOOK_BACK, last = 0;
    v8_stream_begin(&stream, heap, (struct v8_array){code->start, end}, offset);
    while (last != epilogue && v8_stream_has_more(&stream))
        last = last << 8 | v8_stream_byte(&stream);
    return last == epilogue;
}
