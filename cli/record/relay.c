/*
 * A signal that was sent to our whole group has reached the command already, and many servers take
 * a second SIGTERM as an order to quit at once. So each signal is held for a while, and is passed
 * on only if the bystander has not got it too. All are held equally long, so they keep their order
 * and the time between them.
 */
#include "cli/record/relay.h"

#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"

/* Long enough for a sender that goes through the processes one by one. */
#define HOLD_NS (100 * NS_PER_MS)

enum recipient {
    COMMAND,
    PARENT,
    NOBODY /* it is held only so that the bystander's copy is taken */
};

struct swvi_held_signal {
    int number;
    enum recipient recipient;
    bool was_sent_to_group, has_value;
    union sigval value;
    uint64_t due_ns;
};

void swvi_relay_open(struct swvi_relay *relay, pid_t command, char **arguments)
{
    relay->command = command;
    relay->parent = getppid();
    swvi_bystander_start(&relay->bystander, arguments);
}

static bool is_stop(int number)
{
    return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}

/* As in the kernel, a signal that stops and one that continues each undo the other. */
static void cancel_opposites(struct swvi_relay *relay, int number)
{
    for (struct swvi_held_signal *at = relay->held; at < relay->held + relay->held_count; at++)
        if (number == SIGCONT ? is_stop(at->number) : is_stop(number) && at->number == SIGCONT)
            at->recipient = NOBODY;
}

/* Our own writes and limits raise some signals, and so does the sampler of an outer recorder. */
static bool is_about_us(const struct swvi_relay *relay, const struct signalfd_siginfo *info)
{
    int number = (int)info->ssi_signo;
    pid_t sender = (pid_t)info->ssi_pid;
    if (info->ssi_code == SI_USER || info->ssi_code == SI_QUEUE || info->ssi_code == SI_TKILL)
        return sender == getpid() || (sender && sender == relay->bystander.pid);
    return number == SIGXCPU || number == SIGPROF || number == SIGURG;
}

bool swvi_relay_hold(struct swvi_relay *relay, const struct signalfd_siginfo *info)
{
    if (is_about_us(relay, info))
        return false;
    struct swvi_held_signal signal = {.number = (int)info->ssi_signo,
                                      .recipient =
                                          (pid_t)info->ssi_pid == relay->command ? PARENT : COMMAND,
                                      .has_value = info->ssi_code == SI_QUEUE,
                                      .value.sival_ptr = (void *)(uintptr_t)info->ssi_ptr,
                                      .due_ns = swvi_clock_ns(CLOCK_MONOTONIC) + HOLD_NS};
    if (signal.number == SIGCONT || is_stop(signal.number))
        cancel_opposites(relay, signal.number);
    if (swvi_array_reserve(&relay->held, &relay->held_capacity, relay->held_count + 1,
                           sizeof signal))
        relay->held[relay->held_count++] = signal;
    return signal.recipient == COMMAND;
}

/* Signals other than real-time ones merge in the bystander, so one there stands for all of ours. */
static void match_with_bystander(struct swvi_relay *relay, size_t first)
{
    for (size_t i = first; i < relay->held_count; i++) {
        struct swvi_held_signal *at = &relay->held[i];
        if (at->was_sent_to_group || at->has_value || !relay->sent_to_group[at->number])
            continue;
        at->was_sent_to_group = true;
        if (at->number >= SIGRTMIN)
            relay->sent_to_group[at->number]--;
    }
}

/* Stops as by that signal, which the parent sees, although we keep it blocked. */
static void stop_by(int number)
{
    sigset_t set, mask;
    struct sigaction action;
    sigemptyset(&set);
    sigaddset(&set, number);
    bool is_changed = sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, &action) == 0;
    kill(getpid(), number);
    sigprocmask(SIG_UNBLOCK, &set, &mask);
    sigprocmask(SIG_SETMASK, &mask, NULL);
    if (is_changed)
        sigaction(number, &action, NULL);
}

static void send_signal(pid_t to, const struct swvi_held_signal *signal)
{
    if (signal->has_value)
        sigqueue(to, signal->number, signal->value);
    else
        kill(to, signal->number);
}

static void deliver(struct swvi_relay *relay, const struct swvi_held_signal *signal)
{
    if (signal->recipient == PARENT) {
        /* Our parent is 0 if it is outside our namespace, and another if it has ended. */
        if (!signal->was_sent_to_group && relay->parent && getppid() == relay->parent)
            send_signal(relay->parent, signal);
    } else if (signal->recipient == COMMAND && !relay->command_has_ended) {
        if (signal->was_sent_to_group && getpgid(relay->command) == getpgrp())
            return;
        send_signal(relay->command, signal);
        if (signal->number == SIGCONT)
            relay->stopped_by = 0;
    } else if (signal->recipient == COMMAND && is_stop(signal->number)) {
        stop_by(signal->number);
    }
}

static void deliver_until(struct swvi_relay *relay, uint64_t now_ns)
{
    match_with_bystander(relay, 0);
    memset(relay->sent_to_group, 0, sizeof relay->sent_to_group);
    relay->must_look_again = false;
    size_t done = 0;
    for (; done < relay->held_count && relay->held[done].due_ns <= now_ns; done++) {
        struct swvi_held_signal *signal = &relay->held[done];
        uint32_t count =
            signal->was_sent_to_group ? 0 : swvi_bystander_count(&relay->bystander, signal->number);
        if (count) {
            relay->sent_to_group[signal->number] += count;
            relay->must_look_again = true;
            match_with_bystander(relay, done);
        }
        deliver(relay, signal);
    }
    relay->held_count -= done;
    if (done)
        memmove(relay->held, relay->held + done, relay->held_count * sizeof *relay->held);
}

void swvi_relay_pass_on(struct swvi_relay *relay)
{
    deliver_until(relay, swvi_clock_ns(CLOCK_MONOTONIC));
    /* One of the held signals may be what continues the command. */
    if (!relay->stopped_by || relay->held_count || relay->must_look_again)
        return;
    if (swvi_bystander_watch(&relay->bystander, relay->command))
        stop_by(relay->stopped_by);
    swvi_bystander_watch(&relay->bystander, 0);
    relay->stopped_by = 0;
}

int swvi_relay_timeout(const struct swvi_relay *relay, int timeout_ms)
{
    if (!relay->held_count && !relay->must_look_again)
        return timeout_ms;
    uint64_t now = swvi_clock_ns(CLOCK_MONOTONIC);
    uint64_t due = relay->must_look_again ? now : relay->held->due_ns;
    int left_ms = due > now ? (int)((due - now + NS_PER_MS - 1) / NS_PER_MS) : 0;
    return timeout_ms >= 0 && timeout_ms < left_ms ? timeout_ms : left_ms;
}

void swvi_relay_close(struct swvi_relay *relay)
{
    relay->command_has_ended = true;
    cancel_opposites(relay, SIGCONT);
    deliver_until(relay, UINT64_MAX);
    swvi_bystander_end(&relay->bystander);
    free(relay->held);
    *relay = (struct swvi_relay){0};
}
