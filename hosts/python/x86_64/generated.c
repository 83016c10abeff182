/*
 * The loop calls a shim, which saves registers and calls a trace. A trace is a row of templates,
 * each of which makes and removes a small frame of its own, and jumps on. So the trace's frame is
 * found from the shim's, and not from its code.
 */
#include "hosts/python/generated.h"

#include <dlfcn.h>

#define PAGE_BYTES 4096

/* The frame of a template, and the code of a shim, are at most this large. */
#define MAX_TEMPLATE_FRAME 512
#define MAX_SHIM_BYTES 0x80

/* A trampoline's instructions, and the bytes that it has on the stack before each. */
static const struct trampoline {
    uint8_t size, code[11];
    struct {
        uint8_t offset, pushed;
    } steps[5];
    bool saves_fp;
} trampolines[] = {
    /* push rbp; mov rbp, rsp; call rcx; pop rbp; ret */
    {8, "\x55\x48\x89\xe5\xff\xd1\x5d\xc3", {{0, 0}, {1, 8}, {4, 8}, {6, 8}, {7, 0}}, true},
    /* sub rsp, 8; call rcx; add rsp, 8; ret */
    {11, "\x48\x83\xec\x08\xff\xd1\x48\x83\xc4\x08\xc3", {{0, 0}, {4, 8}, {6, 8}, {10, 0}}, false}};

/* Up to 3.14, each trace's memory begins with a shim of its own. */
static const struct shim {
    uint8_t minor, pushed;
    uint8_t pushes[8]; /* how its code begins */
} shims[] = {{13, 56, "\x55\x41\x57\x41\x56\x41\x55\x41"},
             {14, 40, "\x41\x57\x41\x56\x41\x55\x41\x54"}};

static bool has_code(const struct reader *reader, uintptr_t address, const void *code, size_t size)
{
    uint8_t bytes[16];
    return swv_walk_read_wild(reader->walk, bytes, address, size) && !memcmp(bytes, code, size);
}

/* Some builds put an endbr64 before each. */
static bool describe_trampoline(const struct reader *reader, uintptr_t pc, swv_layout_row *row)
{
    uint8_t opcode;
    if (reader->build->minor < 12 || !swv_walk_read_wild(reader->walk, &opcode, pc, 1))
        return false;
    if (opcode == 0xf3 && has_code(reader, pc, "\xf3\x0f\x1e\xfa", 4)) /* endbr64 */
        opcode = 0, pc += 4;
    for (size_t i = 0; i < ARRAY_LENGTH(trampolines); i++) {
        const struct trampoline *kind = &trampolines[i];
        for (size_t step = 0; step < ARRAY_LENGTH(kind->steps); step++) {
            uint8_t offset = kind->steps[step].offset, pushed = kind->steps[step].pushed;
            if ((opcode && opcode != kind->code[offset]) ||
                !has_code(reader, pc - offset, kind->code, kind->size))
                continue;
            row->cfa_reg = SWV_REG_SP;
            row->cfa_offset = 8 + pushed;
            if (kind->saves_fp && pushed)
                row->saved[0] = (swv_saved_reg){.reg = SWV_REG_FP, .offset = -16};
            return true;
        }
    }
    return false;
}

bool swvi_python_is_trampoline(const struct reader *reader, uintptr_t pc)
{
    swv_layout_row row;
    return describe_trampoline(reader, pc, &row);
}

static bool returns_to_loop(const struct reader *reader, uintptr_t slot)
{
    return swv_walk_role_at(reader->walk, read_wild_word(reader, slot) - 1) == ROLE_LOOP;
}

static bool is_in_shim(const struct reader *reader, const struct shim *shim, uintptr_t pc)
{
    return pc % PAGE_BYTES < MAX_SHIM_BYTES && pc > PAGE_BYTES &&
           has_code(reader, pc - pc % PAGE_BYTES, shim->pushes, sizeof shim->pushes);
}

/*
 * Each of these finds the slot of the loop's return address, or gives 0. A template's frame may
 * hold dead return addresses, but hardly two that lie as the loop's and the shim's do.
 */
static uintptr_t find_by_shim(const struct reader *reader, const struct shim *shim,
                              const swv_frame *frame)
{
    for (uintptr_t slot = frame->sp; slot <= frame->sp + MAX_TEMPLATE_FRAME; slot += 8)
        if (slot % 16 == 8 && returns_to_loop(reader, slot + 8 + shim->pushed) &&
            is_in_shim(reader, shim, read_wild_word(reader, slot)))
            return slot + 8 + shim->pushed;
    return 0;
}

static uintptr_t find_within_shim(const struct reader *reader, const struct shim *shim,
                                  const swv_frame *frame)
{
    if (!is_in_shim(reader, shim, frame->pc))
        return 0;
    for (uintptr_t slot = frame->sp; slot <= frame->sp + shim->pushed; slot += 8)
        if (slot % 16 == 8 && returns_to_loop(reader, slot))
            return slot;
    return 0;
}

/* From 3.15 the one shim is a function of the interpreter, and traces leave its rbp alone. */
static uintptr_t find_by_frame_pointer(const struct reader *reader, int index,
                                       const swv_frame *frame)
{
    enum {
        SHIM_RETURN = 56 /* how far under rbp the trace's return address lies */
    };
    uintptr_t fp;
    if (!swv_walk_reg(reader->walk, index, SWV_REG_FP, &fp) ||
        fp - SHIM_RETURN - frame->sp > MAX_TEMPLATE_FRAME || !returns_to_loop(reader, fp + 8))
        return 0;
    uintptr_t shim = read_wild_word(reader, fp - SHIM_RETURN);
    return swv_walk_role_at(reader->walk, shim) == ROLE_MODULE ? fp + 8 : 0;
}

static uintptr_t find_loop_return(const struct reader *reader, int index, const swv_frame *frame)
{
    for (const struct shim *shim = shims; shim < shims + ARRAY_LENGTH(shims); shim++) {
        if (shim->minor != reader->build->minor)
            continue;
        uintptr_t slot = find_within_shim(reader, shim, frame);
        return slot ? slot : find_by_shim(reader, shim, frame);
    }
    return reader->build->minor >= 15 ? find_by_frame_pointer(reader, index, frame) : 0;
}

/* The loop has saved its own caller's registers, so of those that a trace overwrites it needs rbp.
 */
static bool describe_trace(const struct reader *reader, int index, const swv_frame *frame,
                           swv_layout_row *row)
{
    static const uint16_t overwritten[] = {SWV_REG_FP,  SWV_REG_RBX, SWV_REG_R12,
                                           SWV_REG_R13, SWV_REG_R14, SWV_REG_R15};
    const struct python_build *build = reader->build;
    uintptr_t slot = find_loop_return(reader, index, frame);
    if (!slot)
        return false;
    row->cfa_reg = SWV_REG_SP;
    row->cfa_offset = (int32_t)(slot + 8 - frame->sp);
    for (size_t i = 0; i < ARRAY_LENGTH(overwritten); i++)
        row->saved[i] = (swv_saved_reg){overwritten[i], SWV_SAVED_LOST, 0};
    if (build->minor >= 15)
        row->saved[0] = (swv_saved_reg){.reg = SWV_REG_FP, .offset = -16};
    else if (build->loop_frame.has_pointer)
        row->saved[0] = (swv_saved_reg){SWV_REG_FP, SWV_SAVED_IS_CFA, build->loop_frame.size - 16};
    return true;
}

/* Out of line, since the loader's answer is large. */
static NOINLINE bool is_in_module(uintptr_t pc)
{
    struct dl_find_object object;
    return _dl_find_object((void *)pc, &object) == 0;
}

bool swvi_python_layout(const struct reader *reader, int index, swv_layout_row *row)
{
    const swv_frame *frame = swv_walk_frame(reader->walk, index);
    return reader->build->minor >= 12 && !is_in_module(frame->pc) &&
           (describe_trampoline(reader, frame->pc, row) ||
            describe_trace(reader, index, frame, row));
}
