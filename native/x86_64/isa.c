#include "native/isa.h"

#include <string.h>

#define ENDBR64 "\xf3\x0f\x1e\xfa"
#define RET 0xc3
#define RAX 0

/* Whether the bytes of a string literal stand at pc + offset. */
#define HAS(code, offset, text) has(code, offset, text, sizeof(text) - 1)

static inline bool has(struct swvi_code_view code, ptrdiff_t offset, const char *bytes,
                       size_t length)
{
    return offset >= -(ptrdiff_t)code.before &&
           offset + (ptrdiff_t)length <= (ptrdiff_t)code.after &&
           !memcmp(code.at + offset, bytes, length);
}

/* The target of an instruction that ends at pc + end with a 32-bit displacement. */
static uintptr_t relative(struct swvi_code_view code, ptrdiff_t end)
{
    int32_t displacement;
    memcpy(&displacement, code.at + end - 4, sizeof displacement);
    return code.pc + (uintptr_t)(end + displacement);
}

/* The length of `call r/m64` without prefixes, from its bytes after the opcode; 0 for any other. */
static size_t indirect_call_length(const uint8_t *modrm, size_t available)
{
    unsigned mod = *modrm >> 6, base = *modrm & 7;
    if ((*modrm >> 3 & 7) != 2)
        return 0;
    bool has_sib = mod != 3 && base == 4;
    if (has_sib && available > 1)
        base = modrm[1] & 7;
    size_t displacement = mod == 1 ? 1 : mod == 2 || (mod == 0 && base == 5) ? 4 : 0;
    return 2 + has_sib + displacement;
}

static struct swvi_branch register_call(struct swvi_code_view code)
{
    static const uint8_t dwarf_numbers[] = {0, 2, 1, 3, 7, 6, 4, 5};
    unsigned reg = code.at[-1] & 7;
    /* JITs reach far functions by `movabs $target, %reg; call *%reg`. */
    bool is_high = HAS(code, -3, "\x41");
    const char load[] = {is_high ? 0x49 : 0x48, (char)(0xb8 + reg)};
    if (has(code, -12 - is_high, load, sizeof load)) {
        struct swvi_branch call = {.kind = BRANCH_DIRECT};
        memcpy(&call.operand, code.at - 10 - is_high, sizeof call.operand);
        return call;
    }
    return (struct swvi_branch){BRANCH_REGISTER, is_high ? 8 + reg : dwarf_numbers[reg]};
}

struct swvi_branch swvi_isa_call_before(struct swvi_code_view code)
{
    if (HAS(code, -5, "\xe8"))
        return (struct swvi_branch){BRANCH_DIRECT, relative(code, 0)};
    if (HAS(code, -6, "\xff\x15"))
        return (struct swvi_branch){BRANCH_SLOT, relative(code, 0)};
    for (size_t length = 2; length <= 7 && length <= code.before; length++) {
        const uint8_t *opcode = code.at - length;
        if (*opcode == 0xff && indirect_call_length(opcode + 1, length - 1) == length)
            return opcode[1] >= 0xc0 ? register_call(code)
                                     : (struct swvi_branch){BRANCH_UNKNOWN, 0};
    }
    return (struct swvi_branch){BRANCH_NONE, 0};
}

struct swvi_branch swvi_isa_stub(struct swvi_code_view code)
{
    ptrdiff_t at = HAS(code, 0, ENDBR64) ? 4 : 0;
    at += HAS(code, at, "\xf2"); /* bnd */
    if (HAS(code, at, "\x41\xbb") && HAS(code, at + 6, "\xff\x25"))
        at += 6; /* mold's entries first put their index in r11 */
    if (HAS(code, at, "\xff\x25") && (size_t)at + 6 <= code.after)
        return (struct swvi_branch){BRANCH_SLOT, relative(code, at + 6)};
    if (HAS(code, at, "\xe9") && (size_t)at + 5 <= code.after)
        return (struct swvi_branch){BRANCH_DIRECT, relative(code, at + 5)};
    return (struct swvi_branch){BRANCH_NONE, 0};
}

bool swvi_isa_is_sigreturn(struct swvi_code_view code)
{
    static const char wide[] = "\x48\xc7\xc0\x0f\0\0\0\x0f\x05"; /* mov $15, %rax; syscall */
    static const char narrow[] = "\xb8\x0f\0\0\0\x0f\x05";       /* mov $15, %eax; syscall */
    return HAS(code, 0, wide) || HAS(code, -7, wide) || HAS(code, 0, narrow) ||
           HAS(code, -5, narrow);
}

/*
 * Boost.Context's make_fcontext plants the address of `xor %rdi, %rdi; call _exit; hlt`. Before
 * that stands the jump into the fiber's function, or in old releases the end of make_fcontext.
 */
static bool is_fcontext_root(struct swvi_code_view code)
{
    ptrdiff_t at = HAS(code, 0, ENDBR64) ? 4 : 0;
    return HAS(code, at, "\x48\x31\xff\xe8") && HAS(code, at + 8, "\xf4") &&
           (HAS(code, -2, "\xff\xe3") || HAS(code, -1, "\xc3"));
}

bool swvi_isa_is_fiber_root(struct swvi_code_view code)
{
    static const char entry[] = "\x48\x89\xdc\x48\x8b\x3c\x24"; /* mov %rbx,%rsp; mov (%rsp),%rdi */
    return HAS(code, 0, entry) || (HAS(code, 0, ENDBR64) && HAS(code, 4, entry)) ||
           is_fcontext_root(code);
}

/* The offset from pc at which the bytes first stand within a window, or PTRDIFF_MAX. */
static ptrdiff_t find(struct swvi_code_view code, size_t before, size_t after, const char *bytes)
{
    before = before < code.before ? before : code.before;
    after = after < code.after ? after : code.after;
    const uint8_t *found = memmem(code.at - before, before + after, bytes, strlen(bytes));
    return found ? found - code.at : PTRDIFF_MAX;
}

/*
 * Whether libgcc is about to jump to an exception's landing pad. Its throwing functions find the
 * pad, compare a result with _URC_INSTALL_CONTEXT, overwrite their own saved registers with those
 * of the pad's frame, and jump. From that comparison on, the saved registers no longer describe the
 * caller.
 */
static bool is_landing(struct swvi_code_view code)
{
    ptrdiff_t jump = find(code, 64, 192, "\x48\x8d\x4c\x0d\x08"); /* lea 8(%rbp,%rcx), %rcx */
    ptrdiff_t check = find(code, 0, 192, "\x83\xf8\x07"); /* cmp $_URC_INSTALL_CONTEXT, %eax */
    return jump < check;
}

bool swvi_isa_is_switching(struct swvi_code_view code, const struct swvi_rule *rule,
                           bool interrupted)
{
    /* mov 0xa0(%rdx), %rsp: swapcontext has loaded the new context's stack pointer. */
    if (interrupted && find(code, 256, 0, "\x48\x8b\xa2\xa0") < 0)
        return true;
    /* setcontext's last two instructions have unwind data of their own. */
    static const char resuming[] = "\x48\x8b\x92\x88\0\0\0\x31\xc0\xc3";
    if (interrupted && (HAS(code, -7, resuming) || HAS(code, -9, resuming)))
        return true;
    /* Only a function that can jump to a landing pad saves rax, which carries the exception. */
    return rule->regs[RAX].where != SWVI_SAME && is_landing(code);
}

/* Stepping through every instruction has found no wrong rule on x86-64. */
void swvi_isa_correct_rule(struct swvi_code_view code, struct swvi_rule *rule)
{
    (void)code, (void)rule;
}

/*
 * 0xc3 is `ret`, but also the commonest operand byte that names rbx, so it does not count after an
 * opcode that takes such an operand.
 */
static bool is_return(struct swvi_code_view code, size_t at)
{
    return code.at[at] == RET &&
           (at == 0 || !code.at[at - 1] ||
            !strchr("\x89\x83\x81\x8b\x39\x31\x29\x01\x09\x21\x85\x88\xff", code.at[at - 1]));
}

static enum swvi_shape shape_at_return(struct swvi_code_view code, ptrdiff_t at)
{
    bool adjusts = find(code, 0, (size_t)at, "\x48\x83\xc4") < at || /* add $n, %rsp */
                   find(code, 0, (size_t)at, "\x48\x81\xc4") < at;
    /* These may stand between an epilogue and its return: vzeroupper, and setting the result. */
    if (at >= 3 && HAS(code, at - 3, "\xc5\xf8\x77"))
        at -= 3;
    else if (at >= 2 && (HAS(code, at - 2, "\x31\xc0") || HAS(code, at - 2, "\x89")))
        at -= 2;
    uint8_t last = at ? code.at[at - 1] : 0;
    if (last == 0xc9 || last == 0x5d) /* leave; pop %rbp */
        return SHAPE_RECORD;
    return adjusts || (last >= 0x58 && last <= 0x5f) ? SHAPE_OTHER : SHAPE_FRAMELESS;
}

/*
 * Whether `mov %rsp, %rbp` stands at this offset. If that comes before the next return, rbp is
 * still the caller's: pc is ahead of a late prologue, or the function has given up its frame for a
 * tail call. This does not hold just after a call, where the function may well have a frame.
 */
static bool is_before_own_record(struct swvi_code_view code, size_t at)
{
    return HAS(code, (ptrdiff_t)at, "\x48\x89\xe5") &&
           swvi_isa_call_before(code).kind == BRANCH_NONE;
}

/*
 * Whether pc is at a jump that follows `leave` or `pop %rbp`. Either byte may instead be the end of
 * another instruction, so it is unknown whether the function still has its frame.
 */
static bool is_perhaps_tail_call(struct swvi_code_view code)
{
    size_t at = HAS(code, 0, "\x41");
    bool indirect =
        HAS(code, (ptrdiff_t)at, "\xff") && at + 1 < code.after && (code.at[at + 1] >> 3 & 7) == 4;
    return (indirect || HAS(code, 0, "\xe9") || HAS(code, 0, "\xeb")) &&
           (HAS(code, -1, "\x5d") || HAS(code, -1, "\xc9"));
}

/* Reads forward to the function's epilogue, which shows what frame it has. */
enum swvi_shape swvi_isa_shape(struct swvi_code_view code, const intptr_t *fp_height)
{
    (void)fp_height;
    if (HAS(code, 0, ENDBR64) || HAS(code, 0, "\x55\x48\x89\xe5") ||
        HAS(code, 0, "\x55\x48\x8b\xec"))
        return SHAPE_FRAMELESS;
    if (HAS(code, 0, "\x48\x89\xe5") || HAS(code, 0, "\x48\x8b\xec")) /* mov %rsp, %rbp */
        return SHAPE_PUSHED_FP;
    if (is_perhaps_tail_call(code))
        return SHAPE_OTHER;
    if (HAS(code, 0, "\xe9"))
        return SHAPE_UNKNOWN;
    for (size_t at = 0; at < code.after; at++) {
        if (is_before_own_record(code, at))
            return SHAPE_OTHER;
        if (is_return(code, at))
            return shape_at_return(code, (ptrdiff_t)at);
        /* After a loop that may be endless, the next return may be another function's. */
        if (code.at[at] == 0xeb && at + 1 < code.after && code.at[at + 1] >= 0x80)
            break;
    }
    return SHAPE_UNKNOWN;
}

bool swvi_isa_ends_in_record(struct swvi_code_view code)
{
    for (size_t at = code.after; at-- > 0 && !is_return(code, at);)
        if (HAS(code, (ptrdiff_t)at, "\x55\x48\x89\xe5") ||
            HAS(code, (ptrdiff_t)at, "\x55\x48\x8b\xec"))
            return true;
    return false;
}

bool swvi_isa_opens_frame(struct swvi_code_view code, size_t distance)
{
    size_t at = HAS(code, 0, ENDBR64) ? 4 : 0;
    if (distance <= at || at + 2 > code.after)
        return false;
    uint8_t opcode = code.at[at + (code.at[at] == 0x41)];
    return (opcode >= 0x50 && opcode <= 0x57) || HAS(code, (ptrdiff_t)at, "\x48\x83\xec") ||
           HAS(code, (ptrdiff_t)at, "\x48\x81\xec");
}
