/*
 * Each pattern is of the instructions around a return address, and ?? in one stands for any byte.
 *
 * Go runs C, its scheduler and its collector on the thread's system stack. The functions that go
 * there and come back are followed by doing what they will do on their way back.
 */
#include "native/runtimes.h"

#include "native/derive.h"

#define WORD sizeof(uintptr_t)
#define VIEW_AFTER 72
#define PROLOGUE_REACH 8192
#define PROLOGUE_CHUNK 256
#define LONGEST_PROLOGUE 16

static unsigned hex_digit(char digit)
{
    return (unsigned)(digit <= '9' ? digit - '0' : digit - 'a' + 10);
}

/* If the pattern stands at pc + *offset, moves *offset past it. */
static bool take(struct swvi_code_view code, ptrdiff_t *offset, const char *pattern)
{
    ptrdiff_t at = *offset;
    for (; *pattern; pattern += pattern[2] ? 3 : 2, at++)
        if (at < -(ptrdiff_t)code.before || at >= (ptrdiff_t)code.after ||
            (*pattern != '?' && code.at[at] != hex_digit(pattern[0]) * 16 + hex_digit(pattern[1])))
            return false;
    *offset = at;
    return true;
}

static bool has(struct swvi_code_view code, ptrdiff_t offset, const char *pattern)
{
    return take(code, &offset, pattern);
}

/* The same as take, for a pattern that stands at *offset or up to `reach` bytes later. */
static bool find(struct swvi_code_view code, ptrdiff_t *offset, ptrdiff_t reach,
                 const char *pattern)
{
    for (ptrdiff_t start = *offset; start <= *offset + reach; start++) {
        ptrdiff_t at = start;
        if (take(code, &at, pattern)) {
            *offset = at;
            return true;
        }
    }
    return false;
}

static intptr_t displacement(struct swvi_code_view code, ptrdiff_t end)
{
    int32_t value;
    memcpy(&value, code.at + end - sizeof value, sizeof value);
    return value;
}

/*
 * A goroutine's first function returns to the second byte of goexit: nop; call; nop. Other
 * functions end in the same way, with a call that panics, but do not begin there.
 */
static bool is_goexit(struct swvi_code_view code)
{
    return code.pc % 16 == 1 && has(code, -1, "90 e8 ?? ?? ?? ?? 90 cc cc cc");
}

/*
 * HotSpot's interpreter pushes a return address and jumps. The code there loads sp from its frame,
 * by way of rcx from version 21 on, and clears the slot.
 */
static bool resumes_interpreter(struct swvi_code_view code)
{
    return has(code, 0, "48 8b 65 f0 48 c7 45 f0 00 00 00 00") ||
           has(code, 0, "48 8b 4d f0 48 8d 64 cd 00 48 c7 45 f0");
}

bool swvi_is_planted_return(struct swvi_code_view code)
{
    return is_goexit(code) || resumes_interpreter(code) || swvi_isa_is_sigreturn(code) ||
           swvi_isa_is_fiber_root(code);
}

static bool load(struct swvi_cursor *cursor, uintptr_t address, uintptr_t *value)
{
    return swvi_read_wild(&cursor->memory, value, address, sizeof *value);
}

/* Finds the caller as `ret` would with sp here, after `pop %rbp` if there is one. */
static int return_from(struct swvi_cursor *cursor, uintptr_t sp, bool pops_fp,
                       struct swvi_guess *guess)
{
    struct swvi_regs *caller = &guess->caller;
    *caller = cursor->regs;
    caller->known = pops_fp ? REG_BIT(ARCH_FP) : caller->known & REG_BIT(ARCH_FP);
    uintptr_t slot = sp + (pops_fp ? WORD : 0);
    if (sp % WORD || (pops_fp && !load(cursor, sp, &caller->value[ARCH_FP])) ||
        !load(cursor, slot, &caller->pc) || !swvi_is_return_address(cursor, caller->pc))
        return SWV_END_NO_UNWIND_DATA;
    swvi_regs_set(caller, ARCH_SP, slot + WORD);
    guess->trust = pops_fp ? SWV_TRUST_FRAME_POINTER : SWV_TRUST_DERIVED;
    return SWV_END_NONE;
}

/* asmcgocall keeps the goroutine, and how far under the top of its stack sp was. */
static bool from_asmcgocall(struct swvi_cursor *cursor, struct swvi_code_view code,
                            struct swvi_guess *guess, int *end)
{
    uintptr_t sp = cursor->regs.value[ARCH_SP], goroutine, top, depth;
    ptrdiff_t at = 0;
    if (!find(code, &at, 16, "48 8b 7c 24 30 48 8b 77 08 48 2b 74 24 28") ||
        !find(code, &at, 16, "48 89 f4 89 44 24 ??"))
        return false;
    bool is_read = load(cursor, sp + 0x30, &goroutine) && load(cursor, goroutine + 8, &top) &&
                   load(cursor, sp + 0x28, &depth);
    *end =
        is_read ? return_from(cursor, top - depth, has(code, at, "5d"), guess) : SWV_END_UNREADABLE;
    return true;
}

/* Where Go keeps the running goroutine, from the thread pointer, if the code at *at loads it. */
static bool take_goroutine_slot(struct swvi_cursor *cursor, struct swvi_code_view code,
                                ptrdiff_t *at, uintptr_t *slot)
{
    if (take(code, at, "48 8b 0d ?? ?? ?? ??"))
        return load(cursor, code.pc + (uintptr_t)(*at + displacement(code, *at)), slot) &&
               take(code, at, "64 48 8b 01");
    bool by_rcx = take(code, at, "48 c7 c1 ?? ?? ?? ??");
    if (!by_rcx && !take(code, at, "64 48 8b 04 25 ?? ?? ?? ??"))
        return false;
    *slot = (uintptr_t)displacement(code, *at);
    return !by_rcx || take(code, at, "64 48 8b 01");
}

/* systemstack goes from the running goroutine to its thread's user goroutine, which has the sp. */
static bool from_systemstack(struct swvi_cursor *cursor, struct swvi_code_view code,
                             struct swvi_guess *guess, int *end)
{
    uintptr_t slot, thread_pointer, next;
    ptrdiff_t at = 0;
    if (!has(code, -2, "ff d7") || !take_goroutine_slot(cursor, code, &at, &slot) ||
        !take(code, &at, "48 8b 58 30 48 8b 83 ?? ?? ?? ??"))
        return false;
    uintptr_t user = (uintptr_t)displacement(code, at);
    if (!find(code, &at, 12, "48 8b 60 38"))
        return false;
    __asm__("mov %%fs:0, %0" : "=r"(thread_pointer));
    if (cursor->sleeper)
        thread_pointer = cursor->sleeper->thread;
    bool is_read = load(cursor, thread_pointer + slot, &next) && load(cursor, next + 0x30, &next) &&
                   load(cursor, next + user, &next) && load(cursor, next + 0x38, &next);
    bool pops_fp = find(code, &at, 24, "00 00 00 5d c3");
    *end = is_read ? return_from(cursor, next, pops_fp, guess) : SWV_END_UNREADABLE;
    return true;
}

/* The runtimes' code that has a frame record at fp, on a stack that may be another one. */
static bool has_record(struct swvi_code_view code)
{
    /* cgocallback, which C calls to get back into Go: lea n(%rsp), %rax; sub %rsp, %rax */
    return resumes_interpreter(code) || has(code, -2, "ff d0 48 8d 44 24 ?? 48 29 e0");
}

bool swvi_caller_by_runtime(struct swvi_cursor *cursor, struct swvi_guess *guess, int *end)
{
    uint8_t buffer[VIEW_BEFORE + VIEW_AFTER];
    struct swvi_code_view code;
    uintptr_t fp;
    swvi_view_code(cursor, cursor->regs.pc, buffer, sizeof buffer, &code);
    /* Go's mcall leaves its goroutine for good, and begins the scheduler's stack anew. */
    if (is_goexit(code) || has(code, -7, "50 4c 8b 22 41 ff d4")) {
        *end = SWV_END_ROOT;
    } else if (has(code, -8, "8b 63 38 e8 ?? ?? ?? ?? e8")) { /* Go's morestack */
        *end = SWV_END_SWITCHING;
    } else if (has(code, -6, "ff 15 ?? ?? ?? ?? c4 f1") ||
               has(code, -7, "cc cc e8 ?? ?? ?? ?? c3 cc")) {
        /* A trampoline of LLVM's lazy compiler is only a call, and so is Go's mstart. */
        *end = return_from(cursor, cursor->regs.value[ARCH_SP], false, guess);
        guess->caller.known |= cursor->regs.known & ARCH_CALLEE_SAVED_MASK;
    } else if (has_record(code) && swvi_regs_get(&cursor->regs, ARCH_FP, &fp)) {
        *end = return_from(cursor, fp, true, guess);
        guess->is_rough = true;
    } else {
        return from_asmcgocall(cursor, code, guess, end) ||
               from_systemstack(cursor, code, guess, end);
    }
    return true;
}

/* A prologue that sets fp, from the instruction that does so, or that saves it in Go's old way. */
struct prologue {
    uintptr_t start;
    intptr_t height;  /* fp - sp after it */
    intptr_t sp_drop; /* how much of that it takes from sp itself */
};

static bool read_prologue(struct swvi_code_view code, ptrdiff_t at, struct prologue *prologue)
{
    *prologue = (struct prologue){.start = code.pc + (uintptr_t)at};
    /* mov %rbp, n(%rsp); lea n(%rsp), %rbp */
    if (take(code, &at, "48 89 6c 24 ?? 48 8d 6c 24 ??"))
        prologue->height = code.at[at - 1] == code.at[at - 6] ? code.at[at - 1] : 0;
    else if (take(code, &at, "48 89 ac 24 ?? ?? ?? ?? 48 8d ac 24 ?? ?? ?? ??"))
        prologue->height =
            memcmp(code.at + at - 4, code.at + at - 12, 4) ? 0 : displacement(code, at);
    /* mov %rsp, %rbp; sub $n, %rsp */
    else if (!take(code, &at, "48 89 e5") && !take(code, &at, "48 8b ec"))
        return false;
    else if (take(code, &at, "48 83 ec ??"))
        prologue->height = prologue->sp_drop = code.at[at - 1];
    else if (take(code, &at, "48 81 ec ?? ?? ?? ??"))
        prologue->height = prologue->sp_drop = displacement(code, at);
    return true;
}

/* The end of an epilogue, or the padding between two functions. */
static bool may_end_function(struct swvi_code_view code, ptrdiff_t at)
{
    return has(code, at - 1, "5d c3") || has(code, at - 1, "c9 c3") || has(code, at - 1, "cc cc") ||
           has(code, at - 3, "83 c4 ?? c3") || has(code, at - 6, "81 c4 ?? ?? 00 00 c3");
}

/* Finds the nearest prologue before pc, and whether a function may end between the two. */
static NOINLINE bool find_prologue(struct swvi_cursor *cursor, struct prologue *prologue,
                                   bool *has_end)
{
    uint8_t buffer[VIEW_BEFORE + PROLOGUE_CHUNK + LONGEST_PROLOGUE];
    for (size_t back = PROLOGUE_CHUNK; back <= PROLOGUE_REACH; back += PROLOGUE_CHUNK) {
        struct swvi_code_view code;
        if (!swvi_view_code(cursor, cursor->regs.pc - back, buffer, sizeof buffer, &code))
            return false;
        for (ptrdiff_t at = PROLOGUE_CHUNK; at-- > 0;) {
            uint8_t byte = (size_t)at < code.after ? code.at[at] : 0;
            if (byte == 0x48 && read_prologue(code, at, prologue))
                return true;
            *has_end |= (byte == 0xc3 || byte == 0xcc) && may_end_function(code, at);
        }
    }
    return false;
}

bool swvi_prologue_makes(struct swvi_cursor *cursor, uintptr_t height)
{
    struct prologue prologue;
    struct swvi_derived rule;
    bool has_end = false;
    if (!height || !find_prologue(cursor, &prologue, &has_end) ||
        (uintptr_t)prologue.height != height)
        return false;
    /* If the frame's function has no such prologue, this one is an earlier function's. */
    return !has_end ||
           (swvi_derive_from_entry(cursor, prologue.start, &rule) && rule.basis == BASIS_ENTRY &&
            rule.cfa.offset == prologue.sp_drop + (intptr_t)WORD);
}

/* It begins with a number for its type, or with two tagged pointers: the context and the function.
 */
bool swvi_is_tagged_frame(struct swvi_cursor *cursor, uintptr_t fp)
{
    uint8_t buffer[VIEW_BEFORE + LONGEST_PROLOGUE];
    struct swvi_code_view code;
    struct prologue prologue;
    uintptr_t first, second;
    bool has_end = false;
    if (cursor->flags & SWV_FRAME_INTERRUPTED || fp - WORD < cursor->regs.value[ARCH_SP] ||
        !load(cursor, fp - WORD, &first) || !find_prologue(cursor, &prologue, &has_end) ||
        !swvi_view_code(cursor, prologue.start, buffer, sizeof buffer, &code))
        return false;
    if (has(code, -1, "55 48 89 e5 6a ??"))
        return first == code.at[4];
    return has(code, -1, "55 48 89 e5 56 57") && load(cursor, fp - 2 * WORD, &second) &&
           first % WORD == 1 && second % WORD == 1;
}
