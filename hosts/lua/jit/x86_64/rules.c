/* Unwind rules for the interpreter, for traces, and for the stubs that the VM generates. */
#include <string.h>

#include "base/util.h"
#include "hosts/lua/jit/machine.h"

/* The most stack that a trace's spill slots and the exit handler's saved registers take. */
#define MAX_TRACE_FRAME 2048
#define MAX_SAVED_LINK 0x4000 /* a built-in function saves its link in place of a pc */
#define MAX_STUB_INSTRUCTIONS 8

/* The saved registers, in the order in which they are pushed. Only traces save the last two. */
static const swv_saved_reg saved[] = {{SWV_REG_RBP, 0, -16}, {SWV_REG_RBX, 0, -24},
                                      {SWV_REG_R15, 0, -32}, {SWV_REG_R14, 0, -40},
                                      {SWV_REG_R12, 0, -80}, {SWV_REG_R13, 0, -88}};

#define NARROW_R13_OFFSET (-72)

static bool set_row(swv_layout_row *row, uintptr_t cfa_offset, size_t saved_count)
{
    row->cfa_reg = SWV_REG_SP;
    row->cfa_offset = (int32_t)cfa_offset;
    memcpy(row->saved, saved, saved_count * sizeof *saved);
    return true;
}

static bool set_pushed(swv_layout_row *row, unsigned cfa_offset)
{
    unsigned pushes = cfa_offset / 8 - 1;
    return set_row(row, cfa_offset, pushes < 4 ? pushes : 4);
}

/* Where a trace, an exit stub or the handler of exits is running. */
struct home {
    uintptr_t global;
    uintptr_t cframe; /* 0 unless it had to be searched for */
};

/* The innermost of a thread's C frames that is not below `sp`. */
static uintptr_t cframe_above(const struct lj_reader *reader, const struct lj_thread *thread,
                              uintptr_t sp)
{
    uintptr_t cframe = thread->cframe & ~LJ_CFRAME_FLAGS;
    for (int i = 0; i < 256 && cframe && cframe < sp; i++)
        cframe = lj_word(reader, cframe + offsetof(struct lj_cframe, previous)) & ~LJ_CFRAME_FLAGS;
    return cframe;
}

/* Whether a word is null, or could be an aligned address. */
static bool is_pointer(uintptr_t word, uintptr_t alignment)
{
    return !word || (word > UINT16_MAX && !(word >> 47) && word % alignment == 0);
}

/* The thread that some words of the stack name, if they look like a C frame that runs Lua; or 0. */
static uintptr_t thread_named(const struct lj_reader *reader, uintptr_t at)
{
    union {
        struct lj_cframe wide;
        struct lj_narrow_cframe narrow;
    } cframe;
    if (!lj_read(reader, &cframe, at, sizeof cframe))
        return 0;
    uintptr_t thread = lj_is_narrow(reader) ? cframe.narrow.thread : cframe.wide.thread;
    int32_t results = lj_is_narrow(reader) ? cframe.narrow.results : cframe.wide.results;
    uintptr_t pc = lj_is_narrow(reader) ? cframe.narrow.pc : cframe.wide.pc;
    /* A read that faults is slow, so all that can be checked without one is. */
    bool is_likely = (uint32_t)results <= UINT16_MAX && thread && is_pointer(thread, LJ_SLOT) &&
                     (pc < MAX_SAVED_LINK || is_pointer(pc, LJ_INSTRUCTION)) &&
                     (!lj_is_narrow(reader) || (thread | pc) <= INT32_MAX) &&
                     is_pointer(cframe.wide.previous, 1);
    return is_likely ? thread : 0;
}

/*
 * Spill slots may hold what is left of a dead C frame, so the proof of a live one is that its
 * thread leads back to it.
 */
static NOINLINE struct home search_stack(const struct lj_reader *reader, const swv_frame *frame)
{
    struct lj_reader unsure = lj_unsure(reader); /* the search may pass the end of the stack */
    uintptr_t first = frame->cfa ? frame->cfa - LJ_CFRAME_SIZE : (frame->sp + 15) & ~(uintptr_t)15;
    uintptr_t last = frame->cfa ? first : frame->sp + MAX_TRACE_FRAME;
    swvi_note_live(reader->walk, frame->sp);
    for (uintptr_t at = first; at <= last && at >= first; at += 16) {
        struct lj_thread thread;
        if (swvi_lj_read_thread(&unsure, thread_named(&unsure, at), &thread) &&
            cframe_above(&unsure, &thread, at) == at)
            return (struct home){swvi_lj_is_own_global(reader, thread.global) ? thread.global : 0,
                                 at};
    }
    return (struct home){0};
}

/*
 * With 64-bit references, r14 points to the dispatch table throughout. A narrow build's traces have
 * other uses for it, and a thread that is read while it waits may not show it.
 */
static struct home find_home(const struct lj_reader *reader, int index)
{
    uintptr_t dispatch;
    if (lj_is_narrow(reader) || !swv_walk_reg(reader->walk, index, SWV_REG_R14, &dispatch))
        return search_stack(reader, swv_walk_frame(reader->walk, index));
    uintptr_t global = dispatch - reader->vm->build.dispatch;
    return (struct home){swvi_lj_is_own_global(reader, global) ? global : 0, 0};
}

/*
 * Follows the few instructions that exit stubs and callback thunks are made of, and returns the
 * address that they jump to, or 0. *pushes_rbp says whether a push of rbp is still to come.
 */
static uintptr_t stub_target(const struct lj_reader *reader, uintptr_t pc, bool *pushes_rbp)
{
    struct lj_reader unsure = lj_unsure(reader);
    *pushes_rbp = false;
    for (int i = 0; i < MAX_STUB_INSTRUCTIONS; i++) {
        uint8_t code[6];
        int32_t distance;
        if (!lj_read(reader, code, pc, sizeof code))
            return 0;
        if (code[0] == 0x6a || code[0] == 0xb0 || code[0] == 0xb4) { /* push, mov al, mov ah */
            pc += 2;
        } else if (code[0] == 0xeb) { /* jmp short */
            pc += 2 + (uintptr_t)(int8_t)code[1];
        } else if (code[0] == 0x55) {
            *pushes_rbp = true;
            pc += 1;
        } else if (code[0] == 0x48 && code[1] == 0xbd) { /* mov rbp, the global state */
            pc += 10;
        } else if (code[0] == 0xbd) { /* the same in a narrow build */
            pc += 5;
        } else if (memcmp(code, "\xc7\x44\x24\x10", 4) ==
                   0) { /* mov [rsp + 16], the dispatch table */
            pc += 8;
        } else if (memcmp(code, "\xf3\x0f\x1e\xfa", 4) == 0) { /* endbr64 */
            pc += 4;
        } else if (code[0] == 0xe9) { /* jmp */
            memcpy(&distance, code + 1, sizeof distance);
            return pc + 5 + (uintptr_t)distance;
        } else if (code[0] == 0xff && code[1] == 0x25) { /* jmp [rip + distance] */
            memcpy(&distance, code + 2, sizeof distance);
            return lj_word(&unsure, pc + 6 + (uintptr_t)distance);
        } else {
            return 0;
        }
    }
    return 0;
}

static bool is_stub_for(const struct lj_reader *reader, const swv_frame *frame, uint32_t entry,
                        bool *pushes_rbp)
{
    return entry && frame->flags & SWV_FRAME_INTERRUPTED &&
           stub_target(reader, frame->pc, pushes_rbp) == reader->vm->bias + entry;
}

static bool is_compiled(const struct lj_reader *reader, int index, uintptr_t global,
                        struct lj_compiled *compiled)
{
    const swv_frame *frame = swv_walk_frame(reader->walk, index);
    bool pushes_rbp;
    compiled->global = global;
    if (!compiled->global)
        return false;
    compiled->in_trace = false;
    if (is_stub_for(reader, frame, reader->vm->build.exit_handler, &pushes_rbp))
        return true;
    compiled->in_trace =
        swvi_lj_find_trace(reader, compiled->global, lj_code_address(frame), &compiled->trace);
    return compiled->in_trace;
}

bool swvi_lj_is_compiled(const struct lj_reader *reader, int index, struct lj_compiled *compiled)
{
    return is_compiled(reader, index, find_home(reader, index).global, compiled);
}

/* A narrow build has "jb past; mov esi, steps; mov edi, global; call; test eax, eax; jne; past:".
 */
static bool jumps_past_step(const uint8_t *code, size_t before)
{
    const size_t test_and_guard = 8;
    for (size_t at = 0; at + 12 < before; at++)
        if (code[at] == 0x72 && at + 2 + code[at + 1] == before + test_and_guard &&
            code[at + 2] == 0xbe && code[at + 7] == 0xbf)
            return true;
    return false;
}

/* The call is "lea rdi, [r14 - dispatch]; call; test eax, eax", and its "call" has several forms.
 */
bool swvi_lj_calls_collector(const struct lj_reader *reader, uintptr_t return_address)
{
    uint8_t code[28], argument[7] = {0x49, 0x8d, 0xbe};
    uint32_t displacement = -reader->vm->build.dispatch;
    size_t before = sizeof code - 2;
    memcpy(argument + 3, &displacement, sizeof displacement);
    if (!lj_read(reader, code, return_address - before, sizeof code) ||
        memcmp(code + before, "\x85\xc0", 2) != 0)
        return false;
    if (lj_is_narrow(reader))
        return jumps_past_step(code, before);
    for (size_t at = 0; at + sizeof argument < before; at++)
        if (memcmp(code + at, argument, sizeof argument) == 0)
            return true;
    return false;
}

static uintptr_t cframe_of(const struct lj_reader *reader, uintptr_t thread, uintptr_t sp)
{
    struct lj_thread state;
    return swvi_lj_read_thread(reader, thread, &state) ? cframe_above(reader, &state, sp) : 0;
}

/*
 * A trace runs on the C frame of the interpreter that entered it. The distance from sp to that
 * frame varies in the trace's head, tail and exits, so the frame is found through the thread.
 */
static bool set_trace_row(const struct lj_reader *reader, struct home home, uintptr_t sp,
                          swv_layout_row *row)
{
    if (home.global && !home.cframe)
        home.cframe = cframe_of(
            reader, lj_reference(reader, home.global + reader->vm->build.current_thread), sp);
    if (home.cframe - sp > MAX_TRACE_FRAME)
        return false;
    set_row(row, home.cframe + LJ_CFRAME_SIZE - sp, ARRAY_LENGTH(saved));
    if (lj_is_narrow(reader))
        row->saved[ARRAY_LENGTH(saved) - 1].offset = NARROW_R13_OFFSET;
    return true;
}

static bool set_exit_row(const struct lj_reader *reader, int index, swv_layout_row *row)
{
    const swv_frame *frame = swv_walk_frame(reader->walk, index);
    uintptr_t thread;
    /* While the handler calls C, a finalizer may make another thread the current one. */
    struct home home = {0};
    if (frame->flags & SWV_FRAME_INTERRUPTED)
        home = find_home(reader, index);
    else if (swv_walk_reg(reader->walk, index, SWV_REG_RBP, &thread))
        home.cframe = cframe_of(reader, thread, frame->sp);
    if (!set_trace_row(reader, home, frame->sp, row))
        row->flags = SWV_ROW_SWITCHING; /* the module's rule would give a false caller */
    return true;
}

static bool interpreter_row(const struct lj_reader *reader, int index, swv_layout_row *row)
{
    const swv_frame *frame = swv_walk_frame(reader->walk, index);
    const struct lj_span *span = swvi_lj_span_at(reader->vm, lj_code_address(frame));
    switch (span->kind) {
    case LJ_SPAN_SHIFTED:
    case LJ_SPAN_PARTIAL:
        return set_pushed(row, span->cfa_offset);
    case LJ_SPAN_LEAF:
        if (span->cfa_offset > 8)
            row->saved[0] = (swv_saved_reg){SWV_REG_RBX, 0, -16};
        return set_row(row, span->cfa_offset, 0);
    case LJ_SPAN_EXIT:
    case LJ_SPAN_EXIT_DIRECT:
        return set_exit_row(reader, index, row);
    default:
        return false;
    }
}

/*
 * The unwind data of the function through which the FFI calls C is right only between "push rbp;
 * mov rbp, rsp; push rbx" and "ret". This gives the rule for those instructions.
 */
static bool ffi_call_row(const struct lj_reader *reader, uintptr_t address, swv_layout_row *row)
{
    struct lj_extent extent = reader->vm->build.ffi_call;
    uintptr_t offset = address - reader->vm->bias - extent.start;
    bool bare = offset == 0 || offset == extent.length - 1;
    return (bare || offset <= 4) && set_pushed(row, bare ? 8 : 16);
}

static bool generated_row(const struct lj_reader *reader, int index, swv_layout_row *row)
{
    const struct lj_build *build = &reader->vm->build;
    const swv_frame *frame = swv_walk_frame(reader->walk, index);
    struct lj_compiled compiled;
    bool pushes_rbp;
    struct home home = find_home(reader, index);
    if (is_compiled(reader, index, home.global, &compiled))
        return set_trace_row(reader, home, frame->sp, row);
    return is_stub_for(reader, frame, build->callback_entry, &pushes_rbp) &&
           set_pushed(row, pushes_rbp ? 8 : 16);
}

bool swvi_lj_layout(swv_walk *walk, int index, swv_layout_row *row, void *user)
{
    const struct lj_vm *vm = user;
    struct lj_reader reader = {.walk = walk, .vm = vm};
    uintptr_t address = lj_code_address(swv_walk_frame(walk, index));
    if (lj_within(vm, vm->build.interpreter, address))
        return interpreter_row(&reader, index, row);
    if (lj_within(vm, vm->build.ffi_call, address))
        return ffi_call_row(&reader, address, row);
    return generated_row(&reader, index, row);
}
