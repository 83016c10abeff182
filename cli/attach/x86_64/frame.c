#include "cli/attach/x86_64/frame.h"

#include <cpuid.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>

#include "cli/attach/x86_64/mending.h"

/* The layout of XSAVE: the old area, which ends with the kernel's notes, and then a header. */
#define NOTES_OFFSET 464
#define HEADER_OFFSET 512
#define HEADER_BYTES 64
#define OLD_COMPONENTS 3U

#define HAS_XSTATE_AND_SS 7

/* The kernel refuses such an alternate stack, and so keeps the one that the thread has. */
#define NO_VALID_STACK (SS_ONSTACK | SS_DISABLE)

struct frame {
    uintptr_t return_address;
    ucontext_t context;
};

void swvi_context_from(const struct user_regs_struct *regs, ucontext_t *context)
{
    const unsigned long long values[NGREG] = {[REG_R8] = regs->r8,
                                              [REG_R9] = regs->r9,
                                              [REG_R10] = regs->r10,
                                              [REG_R11] = regs->r11,
                                              [REG_R12] = regs->r12,
                                              [REG_R13] = regs->r13,
                                              [REG_R14] = regs->r14,
                                              [REG_R15] = regs->r15,
                                              [REG_RDI] = regs->rdi,
                                              [REG_RSI] = regs->rsi,
                                              [REG_RBP] = regs->rbp,
                                              [REG_RBX] = regs->rbx,
                                              [REG_RDX] = regs->rdx,
                                              [REG_RAX] = regs->rax,
                                              [REG_RCX] = regs->rcx,
                                              [REG_RSP] = regs->rsp,
                                              [REG_RIP] = regs->rip,
                                              [REG_EFL] = regs->eflags,
                                              [REG_CSGSFS] = regs->cs | regs->ss << 48};
    memset(context, 0, sizeof *context);
    memcpy(context->uc_mcontext.gregs, values, sizeof values);
}

/* A wait that has been taken up before has lost its number, which libc's code just ahead has. */
static unsigned long long first_number(const struct swvi_tracee *tracee)
{
    const struct user_regs_struct *regs = &tracee->resumed;
    uint8_t code[24];
    if (regs->orig_rax != SYS_restart_syscall ||
        !swvi_space_read(tracee->space, regs->rip - sizeof code, code, sizeof code))
        return regs->orig_rax;
    static const uint8_t numbers[] = {SYS_nanosleep, SYS_clock_nanosleep, SYS_poll, SYS_futex};
    for (size_t i = 0; i < sizeof numbers; i++)
        if (memmem(code, sizeof code, (uint8_t[]){0xb8, numbers[i], 0, 0, 0}, 5))
            return numbers[i];
    return regs->orig_rax;
}

struct user_regs_struct swvi_wound_back(const struct swvi_tracee *tracee)
{
    struct user_regs_struct regs = tracee->resumed;
    if (swvi_is_restarting(&regs)) {
        regs.rax = first_number(tracee);
        regs.rip -= CALL_INSTRUCTION_BYTES;
    }
    return regs;
}

/* A tracer is shown room for all that the processor has, but a frame may hold only what is used. */
static size_t used_size(uint64_t components)
{
    size_t size = HEADER_OFFSET + HEADER_BYTES;
    for (unsigned i = 2; i < 64; i++) {
        unsigned length = 0, offset = 0, unused;
        if (components >> i & 1)
            __get_cpuid_count(0xd, i, &length, &offset, &unused, &unused);
        size = offset + length > size ? offset + length : size;
    }
    return size;
}

/* Returns where they begin, or 0. */
static uintptr_t write_vectors(const struct swvi_tracee *tracee, uintptr_t top)
{
    uint64_t components;
    memcpy(&components, (const char *)tracee->vectors + HEADER_OFFSET, sizeof components);
    size_t size = used_size(components);
    const uint32_t end_mark = FP_XSTATE_MAGIC2;
    const struct _fpx_sw_bytes notes = {.magic1 = FP_XSTATE_MAGIC1,
                                        .extended_size = (uint32_t)(size + sizeof end_mark),
                                        .xstate_bv = components | OLD_COMPONENTS,
                                        .xstate_size = (uint32_t)size};
    uintptr_t start = (top - notes.extended_size) & -(uintptr_t)64;
    return size <= tracee->vectors_size &&
                   swvi_space_write(tracee->space, start, tracee->vectors, size) &&
                   swvi_space_write(tracee->space, start + NOTES_OFFSET, &notes, sizeof notes) &&
                   swvi_space_write(tracee->space, start + size, &end_mark, sizeof end_mark)
               ? start
               : 0;
}

bool swvi_frame_write(struct swvi_tracee *tracee, uintptr_t top)
{
    tracee->scratch = (top - sizeof tracee->scratch) & -(uintptr_t)16;
    uintptr_t vectors = write_vectors(tracee, tracee->scratch);
    struct frame frame = {.return_address = tracee->landmarks->signal_return};
    /* The return from a signal takes no call up again. */
    struct user_regs_struct regs = swvi_wound_back(tracee);
    swvi_context_from(&regs, &frame.context);
    frame.context.uc_flags = HAS_XSTATE_AND_SS;
    frame.context.uc_stack.ss_flags = NO_VALID_STACK;
    frame.context.uc_mcontext.fpregs = (fpregset_t)vectors;
    memcpy(&frame.context.uc_sigmask, &tracee->mask, sizeof tracee->mask);
    tracee->frame = ((vectors - sizeof frame) & -(uintptr_t)16) - ARCH_CALL_PUSH;
    return vectors && swvi_space_write(tracee->space, tracee->frame, &frame, sizeof frame);
}
