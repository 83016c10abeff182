/*
 * Finds a trace's guards in its code. Each is a near conditional jump to the stub of its exit, or
 * to the side trace that has taken the stub's place. The code is searched by bytes and not decoded,
 * so a match counts only if its target proves to be one of those two.
 */
#include <string.h>

#include "base/util.h"
#include "hosts/lua/jit/machine.h"

#define JCC_SIZE 6U
#define STUB_SIZE ((uintptr_t)4)
#define STUBS_IN_GROUP 32U
#define NO_EXIT (-1)
#define BASE_IR LJ_FIRST_IR /* in a side trace, its operands are the parent and the exit */
#define MAX_HEAD 96U        /* the most code before a side trace has checked the Lua stack */

/* The code of a trace, a block at a time. */
struct text {
    const struct lj_reader *reader;
    const struct lj_compiled *compiled;
    uint32_t start, length; /* of what the block holds */
    uint8_t block[128];
};

/* The JCC_SIZE bytes at an offset, or NULL. */
static const uint8_t *bytes_at(struct text *text, uint32_t offset)
{
    const struct lj_trace *trace = &text->compiled->trace;
    if (offset + JCC_SIZE > trace->code_size)
        return NULL;
    if (offset < text->start || offset + JCC_SIZE > text->start + text->length) {
        text->start = offset - offset % (sizeof text->block - JCC_SIZE);
        uint32_t left = trace->code_size - text->start;
        text->length = left < sizeof text->block ? left : sizeof text->block;
        if (!lj_read(text->reader, text->block, trace->code + text->start, text->length)) {
            text->length = 0;
            return NULL;
        }
    }
    return text->block + (offset - text->start);
}

/* All traces share the stubs, which are made in groups as they are needed. */
static int exit_of_stub(const struct text *text, uintptr_t stub)
{
    uintptr_t groups = text->compiled->global + text->reader->vm->build.exit_stubs;
    for (unsigned first = 0; first < text->compiled->trace.snapshot_count;
         first += STUBS_IN_GROUP) {
        uintptr_t offset =
            stub - lj_word(text->reader, groups + first / STUBS_IN_GROUP * sizeof groups);
        if (offset < STUBS_IN_GROUP * STUB_SIZE && offset % STUB_SIZE == 0)
            return (int)(first + offset / STUB_SIZE);
    }
    return NO_EXIT;
}

uint32_t swvi_lj_find_exit_stubs(const struct lj_reader *reader, uintptr_t global)
{
    static const uint8_t first_stub[] = {0x6a, 0x00, 0xeb}; /* push 0; jmp short */
    const struct lj_build *build = &reader->vm->build;
    uint8_t code[sizeof first_stub];
    for (uint32_t offset = build->traces; offset < build->dispatch; offset += sizeof global) {
        uintptr_t stub = lj_word(reader, global + offset);
        if (stub && lj_read(reader, code, stub, sizeof code) &&
            memcmp(code, first_stub, sizeof code) == 0)
            return offset;
    }
    return 0;
}

static NOINLINE int exit_of_side_trace(const struct text *text, uintptr_t code)
{
    struct lj_trace side;
    struct lj_ir base;
    return swvi_lj_find_trace(text->reader, text->compiled->global, code, &side) &&
                   side.code == code &&
                   lj_read(text->reader, &base, side.ir + BASE_IR * sizeof base, sizeof base) &&
                   base.left
               ? base.right
               : NO_EXIT;
}

/* The exit of the guard that ends at an offset, whose jump's distance is at `operand`. */
static int exit_of_jump(const struct text *text, uint32_t end, const uint8_t *operand)
{
    const struct lj_trace *trace = &text->compiled->trace;
    int32_t distance;
    memcpy(&distance, operand, sizeof distance);
    uintptr_t target = trace->code + end + (uintptr_t)distance;
    if (target - trace->code < trace->code_size)
        return NO_EXIT;
    int exit = exit_of_stub(text, target);
    if (exit == NO_EXIT)
        exit = exit_of_side_trace(text, target);
    return exit < trace->snapshot_count ? exit : NO_EXIT;
}

/*
 * A loop's last guard is inverted: it jumps back, and a plain jump to the exit ends the trace. That
 * jump is taken to begin a byte early, so that all guards have one size.
 */
static int exit_at(struct text *text, uint32_t offset)
{
    const struct lj_trace *trace = &text->compiled->trace;
    const uint8_t *code = bytes_at(text, offset);
    if (!code)
        return NO_EXIT;
    bool ends_loop = trace->loop_offset && offset + JCC_SIZE == trace->code_size;
    bool is_jump = (code[0] == 0x0f && (code[1] & 0xf0) == 0x80) || (ends_loop && code[1] == 0xe9);
    return is_jump ? exit_of_jump(text, offset + JCC_SIZE, code + 2) : NO_EXIT;
}

/*
 * A side trace may begin with a check of the Lua stack, which leaves by its parent's exit. The
 * trace's own code begins where it stores its number, in vmstate.
 */
static uint32_t own_start(struct text *text)
{
    const struct lj_build *build = &text->reader->vm->build;
    uint32_t vmstate =
        build->vmstate + (build->is_narrow ? (uint32_t)text->compiled->global : -build->dispatch);
    const uint8_t *code;
    for (uint32_t offset = 0; offset < MAX_HEAD && (code = bytes_at(text, offset)); offset++) {
        if (memcmp(code, &vmstate, sizeof vmstate) == 0)
            return offset;
        /* "cmp register, size; jb" */
        if (code[0] == 0x0f && code[1] == 0x82)
            return offset + JCC_SIZE;
    }
    return 0;
}

NOINLINE struct lj_guards swvi_lj_guards_around(const struct lj_reader *reader,
                                                const struct lj_compiled *compiled, uint32_t offset)
{
    struct text text;
    text.reader = reader;
    text.compiled = compiled;
    text.start = text.length = 0;
    uint32_t start = own_start(&text), size = compiled->trace.code_size;
    struct lj_guards guards = {.last_exit = compiled->trace.snapshot_count - 1U, .next = size};
    int exit = NO_EXIT;
    /* The address may be in a guard. */
    uint32_t from = offset < start + JCC_SIZE ? start : offset - JCC_SIZE + 1;
    for (uint32_t at = from; at < size && exit == NO_EXIT; at++) {
        if ((exit = exit_at(&text, at)) != NO_EXIT) {
            guards.last_exit = (unsigned)exit;
            guards.next = at;
        }
    }
    for (uint32_t at = from; at-- > start;) {
        if ((exit = exit_at(&text, at)) != NO_EXIT) {
            guards.first_exit = (unsigned)exit;
            guards.previous = at + JCC_SIZE;
            break;
        }
    }
    return guards;
}
