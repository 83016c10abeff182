/* Unwind rules for the interpreter, for traces, and for the stubs that the VM generates. */
#include "hosts/lua/jit/aarch64/code.h"

#define FFI_CALL_FRAME 32
#define FFI_CALL_POP 0xa8c24ff4U /* ldp x20, x19, [sp], #32 */

/* What a frame has saved, from the CFA down: x30 and x29, and then x19 and up. */
enum saved {
    SAVED_NOTHING = 0,
    SAVED_RECORD = 2,
    SAVED_BASE = 3,
    SAVED_ALL = 12
};

static bool set_row(swv_layout_row *row, uint32_t reg, unsigned cfa_offset, enum saved count)
{
    row->cfa_reg = reg;
    row->cfa_offset = (int32_t)cfa_offset;
    for (int i = 0; i < (int)count; i++) {
        int number = i < SAVED_RECORD ? 30 - i : X_BASE + i - SAVED_RECORD;
        row->saved[i] = (swv_saved_reg){(uint16_t)SWV_REG_DWARF(number), 0, -8 * (i + 1)};
    }
    return true;
}

/* Traces and their exits move sp, but leave x29 at the record of the C frame that they run on. */
static bool set_cframe_row(swv_layout_row *row)
{
    return set_row(row, SWV_REG_FP, RECORD_SIZE, SAVED_ALL);
}

/* 0, which is no instruction, if it is unreadable. */
static uint32_t word_at(const struct lj_reader *reader, uintptr_t address)
{
    uint32_t word;
    return lj_read(reader, &word, address, sizeof word) ? word : 0;
}

static bool is_call(uint32_t word)
{
    return word >> 26 == 0x25; /* bl */
}

/* Where a b or a bl goes. */
static uintptr_t target_of(uintptr_t address, uint32_t word)
{
    const uintptr_t sign = 1U << 25;
    return address + WORD * (((word & (2 * sign - 1)) ^ sign) - sign);
}

/* A thread that is read while it waits may show x29 and not x22. Its C frame then leads there. */
static NOINLINE uintptr_t global_by_cframe(const struct lj_reader *reader, int index)
{
    struct lj_reader unsure = lj_unsure(reader);
    struct lj_thread thread;
    uintptr_t record;
    if (!swv_walk_reg(reader->walk, index, SWV_REG_FP, &record))
        return 0;
    uintptr_t cframe = record + RECORD_SIZE - LJ_CFRAME_SIZE;
    uintptr_t at = lj_word(&unsure, cframe + offsetof(struct lj_cframe, thread));
    return swvi_lj_read_thread(&unsure, at, &thread) ? thread.global : 0;
}

/* The global state, if the frame may be running this VM's code; else 0. */
static uintptr_t global_of(const struct lj_reader *reader, int index)
{
    uintptr_t global;
    if (!swv_walk_reg(reader->walk, index, LJ_STATE_REG, &global))
        global = global_by_cframe(reader, index);
    return swvi_lj_is_own_global(reader, global) ? global : 0;
}

/*
 * Each exit is a bl to code that the trace's exits share: str x30, [sp], and then a call of the
 * handler. If the handler is out of a bl's reach, that call is ldr x30, [x22, #offset]; blr x30.
 */
static bool is_exit_stub(const struct lj_reader *reader, uintptr_t global, uintptr_t pc)
{
    const uint32_t store = 0xf90003fe, load = 0xf94002de, call_loaded = 0xd63f03c0;
    uintptr_t handler = reader->vm->bias + reader->vm->build.exit_handler;
    uint32_t word = word_at(reader, pc);
    if (is_call(word) && pc - target_of(pc, word) <= UINT16_MAX) {
        struct lj_reader unsure = lj_unsure(reader);
        uintptr_t shared = target_of(pc, word);
        if (word_at(&unsure, shared) == store)
            word = word_at(reader, (pc = shared));
    }
    if (word == store)
        word = word_at(reader, pc += WORD);
    else if (word == call_loaded)
        word = word_at(reader, pc -= WORD);
    if (is_call(word))
        return target_of(pc, word) == handler;
    return without_offset(word) == load && lj_word(reader, global + offset_in(word)) == handler;
}

/*
 * A callback is mov w9, #number, and a b to the head of its page. That loads the entry into x11 and
 * the global state into x10, and jumps. The entry's address follows the head's four instructions.
 */
static bool is_callback_stub(const struct lj_reader *reader, uintptr_t pc)
{
    static const uint32_t head[] = {0x5800008b, 0x580000aa, 0xd61f0160};
    struct lj_reader unsure = lj_unsure(reader);
    uint32_t entry = reader->vm->build.callback_entry, word = word_at(reader, pc);
    if (is_bti(word))
        word = word_at(&unsure, pc += WORD);
    if ((word & 0xffe0001f) == 0x52800009)
        word = word_at(&unsure, pc += WORD);
    if (is_branch(word))
        word = word_at(&unsure, (pc = target_of(pc, word)));
    for (size_t i = 0; entry && i < ARRAY_LENGTH(head); i++)
        if (word == head[i])
            return lj_word(&unsure, pc + (4 - i) * WORD) == reader->vm->bias + entry;
    return false;
}

bool swvi_lj_is_compiled(const struct lj_reader *reader, int index, struct lj_compiled *compiled)
{
    const swv_frame *frame = swv_walk_frame(reader->walk, index);
    compiled->global = global_of(reader, index);
    if (!compiled->global)
        return false;
    compiled->in_trace = false;
    if (frame->flags & SWV_FRAME_INTERRUPTED && reader->vm->build.exit_handler &&
        is_exit_stub(reader, compiled->global, frame->pc))
        return true;
    compiled->in_trace =
        swvi_lj_find_trace(reader, compiled->global, lj_code_address(frame), &compiled->trace);
    return compiled->in_trace;
}

/* The compiler marks that call for its own use: an orr of x30 or xzr with itself comes next. */
bool swvi_lj_calls_collector(const struct lj_reader *reader, uintptr_t return_address)
{
    uint32_t word = word_at(reader, return_address);
    return word == 0xaa1e03de || word == 0xaa1f03ff;
}

static bool interpreter_row(const struct lj_span *span, swv_layout_row *row)
{
    row->flags = SWV_ROW_CACHEABLE;
    switch (span->kind) {
    case LJ_SPAN_SHIFTED:
        return set_row(row, SWV_REG_SP, span->cfa_offset, SAVED_ALL);
    case LJ_SPAN_PARTIAL:
    case LJ_SPAN_LEAF:
        return span->cfa_offset == RECORD_SIZE
                   ? set_row(row, SWV_REG_FP, RECORD_SIZE, SAVED_RECORD)
                   : set_row(row, SWV_REG_SP, span->cfa_offset, SAVED_NOTHING);
    default:
        return set_cframe_row(row);
    }
}

/*
 * The unwind data of the function through which the FFI calls C counts from x29, which is the
 * caller's in the first three instructions and the last two.
 */
static bool ffi_call_row(const struct lj_reader *reader, uintptr_t address, swv_layout_row *row)
{
    uintptr_t pc = address & ~(WORD - 1);
    uint32_t word = word_at(reader, pc);
    row->flags = SWV_ROW_CACHEABLE;
    if (word == FFI_CALL_PUSH || word == RET || is_bti(word))
        return set_row(row, SWV_REG_SP, 0, SAVED_NOTHING);
    bool is_early = word_at(reader, pc - WORD) == FFI_CALL_PUSH ||
                    word_at(reader, pc - 2 * WORD) == FFI_CALL_PUSH;
    if (is_early)
        return set_row(row, SWV_REG_SP, FFI_CALL_FRAME, SAVED_NOTHING);
    bool is_late = word == FFI_CALL_POP;
    return set_row(row, is_late ? SWV_REG_SP : SWV_REG_FP, is_late ? FFI_CALL_FRAME : RECORD_SIZE,
                   SAVED_BASE);
}

bool swvi_lj_layout(swv_walk *walk, int index, swv_layout_row *row, void *user)
{
    const struct lj_vm *vm = user;
    const swv_frame *frame = swv_walk_frame(walk, index);
    struct lj_reader reader = {.walk = walk, .vm = vm};
    uintptr_t address = lj_code_address(frame);
    struct lj_compiled compiled;
    if (lj_within(vm, vm->build.interpreter, address))
        return interpreter_row(swvi_lj_span_at(vm, address), row);
    if (lj_within(vm, vm->build.ffi_call, address))
        return ffi_call_row(&reader, address, row);
    if (swvi_lj_is_compiled(&reader, index, &compiled))
        return set_cframe_row(row);
    return frame->flags & SWV_FRAME_INTERRUPTED && is_callback_stub(&reader, frame->pc) &&
           set_row(row, SWV_REG_SP, 0, SAVED_NOTHING);
}
