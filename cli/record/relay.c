/*
 * A signal does not say whether it was sent to us or to our whole group, and many servers take a
 * second SIGTERM as an order to quit at once. So an idle process, the witness, stands in the group
 * with all signals blocked: what is pending there has reached the command too.
 */
#include "cli/record/relay.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "runtime/signals/signals.h"

#define WITNESS_NAME "swv-witness"

/* For a sender that goes through the processes one by one. */
#define HOLD_NS (100 * NS_PER_MS)

/* Else `pkill stackweave` would reach the witness, and so never the command. */
static void change_name(char **arguments)
{
    while (arguments[1])
        arguments++;
    size_t size = (size_t)(strchr(*arguments, 0) - program_invocation_name);
    memset(program_invocation_name, 0, size);
    snprintf(program_invocation_name, size, WITNESS_NAME);
    prctl(PR_SET_NAME, WITNESS_NAME);
}

static _Noreturn void be_witness(int socket, char **arguments)
{
    sigset_t set;
    sigfillset(&set);
    sigprocmask(SIG_BLOCK, &set, NULL);
    change_name(arguments);
    dup2(socket, STDIN_FILENO);
    closefrom(STDIN_FILENO + 1);
    for (unsigned char number; read(STDIN_FILENO, &number, 1) == 1;) {
        sigemptyset(&set);
        sigaddset(&set, number);
        uint32_t count = 0;
        while (sigtimedwait(&set, NULL, &(struct timespec){0}) > 0)
            count++;
        send(STDIN_FILENO, &count, sizeof count, 0);
    }
    _exit(0);
}

void swvi_relay_open(struct swvi_relay *relay, char **arguments)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
        return;
    /* With no exit signal it is hidden from wait, which tells us when the last child has ended. */
    pid_t witness = (pid_t)syscall(SYS_clone, 0, 0, 0, 0, 0);
    if (witness == 0)
        be_witness(ends[1], arguments);
    close(ends[1]);
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = 2},
               sizeof(struct timeval));
    if (witness > 0)
        *relay = (struct swvi_relay){.witness = witness, .socket = ends[0]};
    else
        close(ends[0]);
}

void swvi_relay_close(struct swvi_relay *relay)
{
    if (!relay->witness)
        return;
    kill(relay->witness, SIGKILL);
    waitpid(relay->witness, NULL, (int)__WCLONE);
    close(relay->socket);
    relay->witness = 0;
}

static uint32_t times_witnessed(struct swvi_relay *relay, int number)
{
    unsigned char byte = (unsigned char)number;
    uint32_t count;
    if (relay->witness && send(relay->socket, &byte, 1, MSG_NOSIGNAL) == 1 &&
        read(relay->socket, &count, sizeof count) == sizeof count)
        return count;
    swvi_relay_close(relay);
    return 0;
}

void swvi_relay_hold(struct swvi_relay *relay, int number, bool pass_on)
{
    if (!relay->held)
        relay->due_ns = swvi_clock_ns(CLOCK_MONOTONIC) + HOLD_NS;
    relay->held |= SIGNAL_BIT(number);
    if (pass_on && (number >= SIGRTMIN || !relay->counts[number]))
        relay->counts[number]++;
}

void swvi_relay_pass_on(struct swvi_relay *relay, pid_t command)
{
    if (!relay->held || swvi_clock_ns(CLOCK_MONOTONIC) < relay->due_ns)
        return;
    for (; relay->held; relay->held &= relay->held - 1) {
        int number = __builtin_ctzll(relay->held) + 1;
        uint32_t arrived = times_witnessed(relay, number);
        if (command && getpgid(command) != getpgrp())
            arrived = 0;
        for (; command && arrived < relay->counts[number]; arrived++)
            kill(command, number);
        relay->counts[number] = 0;
    }
}
