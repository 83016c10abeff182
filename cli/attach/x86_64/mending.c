#include "cli/attach/x86_64/mending.h"

#include <errno.h>
#include <limits.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "base/clock.h"

#define PAGE_BYTES 4096

/* From stub.S: makes the call in rax, and returns as the sequel on the stack says. */
extern const char swvi_finisher[], swvi_finisher_end[];

struct sequel {
    uint64_t done; /* bytes, which are added to the result */
    uint64_t rdi, rsi, rdx, r10, rip, rsp;
};

/* What is left of a transfer, as it is laid on the thread's stack. */
struct rest {
    struct sequel sequel;
    struct msghdr message;
    struct iovec pieces[IOV_MAX];
};

static unsigned long long *argument_of(struct user_regs_struct *regs, int index)
{
    unsigned long long *places[] = {&regs->rdi, &regs->rsi, &regs->rdx,
                                    &regs->r10, &regs->r8,  &regs->r9};
    return places[index];
}

void swvi_arguments_of(const struct user_regs_struct *regs, uintptr_t arguments[6])
{
    struct user_regs_struct copy = *regs;
    for (int i = 0; i < 6; i++)
        arguments[i] = *argument_of(&copy, i);
}

static size_t finisher_size(void)
{
    return (size_t)(swvi_finisher_end - swvi_finisher);
}

/*
 * The finisher may run long after we have left, so it goes where it costs nothing and nobody must
 * free it: in the unused end of the last page of libc's code, or the loader's. 0 if neither has
 * one.
 */
static uintptr_t finisher_address(const struct swvi_tracee *tracee)
{
    uintptr_t found = 0;
    for (const struct swvi_far_module *at = tracee->space->modules; at; at = at->next) {
        bool has_room = (-at->code_end & (PAGE_BYTES - 1)) >= finisher_size();
        if (has_room && (at == tracee->landmarks->libc || (at->role == ROLE_LOADER && !found)))
            found = at->code_end;
    }
    return found;
}

struct user_regs_struct swvi_unmended(const struct swvi_tracee *tracee)
{
    struct user_regs_struct regs = tracee->found;
    uintptr_t waiting_at = finisher_address(tracee) + CALL_INSTRUCTION_BYTES;
    for (struct sequel sequel; regs.rip == waiting_at &&
                               swvi_space_read(tracee->space, regs.rsp, &sequel, sizeof sequel) &&
                               sequel.rsp > regs.rsp;) {
        regs.rip = sequel.rip;
        regs.rsp = sequel.rsp;
    }
    return regs;
}

/* Returns how many pieces are left. */
static size_t read_rest(const struct swvi_space *space, uintptr_t from, size_t count, size_t done,
                        struct iovec pieces[static IOV_MAX])
{
    if (count > IOV_MAX || !swvi_space_read(space, from, pieces, count * sizeof *pieces))
        return 0;
    size_t first = 0;
    while (first < count && done >= pieces[first].iov_len)
        done -= pieces[first++].iov_len;
    memmove(pieces, pieces + first, (count - first) * sizeof *pieces);
    if (first < count)
        *pieces = (struct iovec){(char *)pieces->iov_base + done, pieces->iov_len - done};
    return count - first;
}

/* Points the call at what is left. Returns how much of `rest` it needs, or 0 if nothing is left. */
static size_t plan_rest(const struct swvi_space *space, enum swvi_transfer kind,
                        struct user_regs_struct *regs, struct rest *rest)
{
    size_t count = 0;
    if (kind == TRANSFER_VECTOR)
        count = read_rest(space, regs->rsi, regs->rdx, regs->rax, rest->pieces);
    if (kind == TRANSFER_MESSAGE &&
        swvi_space_read(space, regs->rsi, &rest->message, sizeof rest->message))
        count = read_rest(space, (uintptr_t)rest->message.msg_iov, rest->message.msg_iovlen,
                          regs->rax, rest->pieces);
    size_t size = offsetof(struct rest, pieces) + count * sizeof *rest->pieces;
    regs->rsp = (regs->rsp - ARCH_RED_ZONE - size) & -16ULL;
    uintptr_t pieces = regs->rsp + offsetof(struct rest, pieces);
    switch (kind) {
    case TRANSFER_BUFFER:
        regs->rsi += regs->rax;
        return (long)(regs->rdx -= regs->rax) > 0 ? size : 0;
    case TRANSFER_RANDOM:
        regs->rdi += regs->rax;
        return (long)(regs->rsi -= regs->rax) > 0 ? size : 0;
    case TRANSFER_FILE:
        return (long)(regs->r10 -= regs->rax) > 0 ? size : 0;
    case TRANSFER_VECTOR:
        regs->rsi = pieces;
        regs->rdx = count;
        return count ? size : 0;
    default:
        /* Its control data has gone with the first byte. */
        rest->message = (struct msghdr){.msg_iov = (struct iovec *)pieces, .msg_iovlen = count};
        regs->rsi = regs->rsp + offsetof(struct rest, message);
        return count ? size : 0;
    }
}

/* A stop ends a transfer that has begun, with the count so far. The thread is sent on to finish. */
static void finish_transfer(struct swvi_tracee *tracee, enum swvi_transfer kind)
{
    struct user_regs_struct regs = tracee->found;
    struct rest rest = {
        .sequel = {regs.rax, regs.rdi, regs.rsi, regs.rdx, regs.r10, regs.rip, regs.rsp}};
    size_t size = plan_rest(tracee->space, kind, &regs, &rest);
    if (!size)
        return;
    uintptr_t finisher = finisher_address(tracee);
    regs.rip = finisher + CALL_INSTRUCTION_BYTES;
    regs.rax = (unsigned long long)RESTART_UNLESS_HANDLED;
    if (finisher && swvi_space_write(tracee->space, finisher, swvi_finisher, finisher_size()) &&
        swvi_space_write(tracee->space, regs.rsp, &rest, size))
        tracee->resumed = regs;
}

/* 0 unless it is known. */
static uint64_t wakes_at_ns(struct swvi_tracee *tracee, const struct swvi_glimpse *glimpse)
{
    struct swvi_timeout timeout = swvi_call_timeout((long)tracee->found.orig_rax);
    if (!glimpse->asleep_since_ns || glimpse->number != (long)tracee->found.orig_rax)
        return 0;
    /* Other code than libc's may count on finding the register as it was. */
    const struct swvi_far_module *module = swvi_space_module(tracee->space, tracee->found.rip);
    uintptr_t value = *argument_of(&tracee->found, timeout.argument);
    struct timespec length = swvi_from_ns((uint32_t)value * NS_PER_MS);
    if (module != tracee->landmarks->libc || value != glimpse->arguments[timeout.argument] ||
        (timeout.is_timespec && !swvi_space_read(tracee->space, value, &length, sizeof length)) ||
        length.tv_sec > INT32_MAX)
        return 0;
    uint64_t end_ns = glimpse->asleep_since_ns + swvi_to_ns(length);
    return end_ns > glimpse->taken_ns && swvi_glimpse_held(tracee->tid, glimpse) ? end_ns : 0;
}

void swvi_mend_timeout(struct swvi_tracee *tracee)
{
    if (!tracee->wakes_at_ns)
        return;
    uint64_t now_ns = swvi_clock_ns(CLOCK_MONOTONIC);
    uint64_t left_ns = tracee->wakes_at_ns > now_ns ? tracee->wakes_at_ns - now_ns : 0;
    struct swvi_timeout timeout = swvi_call_timeout((long)tracee->found.orig_rax);
    unsigned long long *argument = argument_of(&tracee->resumed, timeout.argument);
    struct timespec left = swvi_from_ns(left_ns);
    uintptr_t place = tracee->found.rsp - ARCH_RED_ZONE - sizeof left;
    if (!timeout.is_timespec)
        *argument = (left_ns + NS_PER_MS - 1) / NS_PER_MS;
    else if (swvi_space_write(tracee->space, place, &left, sizeof left))
        *argument = place;
}

void swvi_mend_call(struct swvi_tracee *tracee, const struct swvi_glimpse *glimpse)
{
    tracee->resumed = tracee->found;
    long number = (long)tracee->found.orig_rax, result = (long)tracee->found.rax;
    uintptr_t arguments[6];
    swvi_arguments_of(&tracee->found, arguments);
    enum swvi_transfer transfer = swvi_call_transfer(tracee->tid, number, arguments);
    if (transfer && result > 0)
        finish_transfer(tracee, transfer);
    /* If a signal of the host's has come too, the call still fails. close has done its work. */
    if (number >= 0 && number != SYS_close && result == -EINTR) {
        tracee->resumed.rax = (unsigned long long)RESTART_UNLESS_HANDLED;
        tracee->wakes_at_ns = wakes_at_ns(tracee, glimpse);
        swvi_mend_timeout(tracee);
    }
}
