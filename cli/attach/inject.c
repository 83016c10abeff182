/* Seeking a thread at a safe point, and having it start ours. */
#include "cli/attach/inject.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "cli/attach/filters.h"
#include "cli/attach/safe_point.h"
#include "cli/attach/status.h"
#include "cli/attach/stops.h"
#include "runtime/agent/guest.h"

/* Only after this long is a thread stopped whose timeout might start over. */
#define GENTLE_NS (150 * NS_PER_MS)

const bool swvi_can_inject = true;

struct search {
    struct swvi_stops stops;
    struct swvi_stub_orders *orders; /* NULL for a thread that needs no stub */
    void (*meanwhile)(void *user);
    void *user;
    unsigned rounds;
    uint64_t start_ns;
    unsigned hazards[HAZARD_KINDS]; /* how often each was met */
    bool is_over, has_started;
};

static bool write_stub(struct search *search, uintptr_t address)
{
    static const char *const names[] = {"pthread_self", "pthread_detach", "dlopen", "dlsym",
                                        "dlerror",      "snprintf",       "munmap"};
    const struct swvi_space *space = &search->stops.space;
    const struct swvi_landmarks *landmarks = &search->stops.landmarks;
    struct swvi_stub_orders *orders = search->orders;
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++)
        if (!(orders->functions[i] = swvi_space_symbol(space, landmarks->libc, names[i], NULL)))
            return false;
    orders->entry = landmarks->guest_entry;
    return swvi_space_write(space, address, swvi_stub, (size_t)(swvi_stub_end - swvi_stub)) &&
           swvi_space_write(space, address + STUB_ORDERS, orders, sizeof *orders);
}

static bool start_thread(struct swvi_target *target, struct swvi_tracee *tracee, uintptr_t routine)
{
    if (!routine)
        return swvi_target_fail(target, "it has run another program; try again");
    long tid = swvi_tracee_call(tracee, "pthread_create",
                                (uintptr_t[6]){tracee->scratch, 0, routine}, SYS_clone3, SYS_clone);
    long error = tid == -ENOSYS && tracee->last_error ? tracee->last_error : tid;
    return tid > 0 ||
           swvi_target_fail(target,
                            "it could not start a thread: %s; see its limits on tasks and memory",
                            strerror((int)-error));
}

static bool start_stub(struct search *search, struct swvi_tracee *tracee)
{
    struct swvi_target *target = search->stops.target;
    bool is_alone = swvi_status_number(tracee->tid, "Threads") == 1;
    long stub = swvi_tracee_call(
        tracee, "mmap",
        (uintptr_t[6]){0, STUB_BYTES, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1UL},
        SYS_mmap, SYS_mmap);
    if (stub < 0)
        return swvi_target_fail(target, "it could not map memory for our code: %s",
                                strerror((int)-stub));
    bool has_started =
        write_stub(search, (uintptr_t)stub)
            ? start_thread(target, tracee, (uintptr_t)stub)
            : swvi_target_fail(target, "the kernel does not let a debugger write its code");
    if (!has_started)
        swvi_tracee_call(tracee, "munmap", (uintptr_t[6]){(uintptr_t)stub, STUB_BYTES}, SYS_munmap,
                         SYS_munmap);
    else if (is_alone)
        search->meanwhile(search->user);
    return has_started;
}

static void try_thread(struct swvi_tracee *tracee, void *argument)
{
    struct search *search = argument;
    struct swvi_stops *stops = &search->stops;
    enum swvi_hazard hazard = swvi_find_hazard(&stops->space, &stops->landmarks, tracee);
    if (!hazard && !swvi_tracee_prepare(tracee, tracee->tid == stops->target->pid))
        hazard = HAZARD_NO_ROOM;
    search->hazards[hazard]++;
    if (hazard)
        return;
    search->is_over = true;
    search->has_started =
        swvi_filters_allow(stops->target, tracee->tid) &&
        (search->orders ? start_stub(search, tracee)
                        : start_thread(stops->target, tracee, stops->landmarks.guest_rehouse));
}

static enum swvi_stop_cost most_cost(const struct search *search)
{
    if (search->rounds < STOP_MENDED)
        return (enum swvi_stop_cost)search->rounds;
    return swvi_clock_ns(CLOCK_MONOTONIC) - search->start_ns < GENTLE_NS ? STOP_MENDED
                                                                         : STOP_LENGTHENS;
}

static bool has_time(const struct search *search)
{
    return swvi_clock_ns(CLOCK_MONOTONIC) - search->start_ns < search->stops.target->patience_ns;
}

/* The kernel also refuses to trace a thread that is ending, or that another has just seized. */
static void note_failed_stop(struct search *search, pid_t tid, int error)
{
    struct swvi_target *target = search->stops.target;
    if (error == -EBUSY && most_cost(search) == STOP_LENGTHENS)
        search->hazards[HAZARD_FRAGILE_CALL]++;
    else if (error == -ETIMEDOUT)
        search->hazards[HAZARD_NO_STOP]++;
    else if (error == -EAGAIN)
        search->is_over = !swvi_target_check(target);
    else if ((error == -EPERM || error == -EACCES) && swvi_is_alive(tid))
        search->hazards[HAZARD_NO_RIGHTS]++;
}

/*
 * A thread of ours may lack the host's descriptors. And where jemalloc is part of the executable,
 * only its name tells that a thread takes the allocator's locks.
 */
static bool must_be_left_alone(pid_t tid)
{
    char name[16];
    swvi_name_of(tid, name);
    return strcmp(name, OWN_THREAD_NAME) == 0 || strcmp(name, "jemalloc_bg_thd") == 0;
}

static void make_round(struct search *search)
{
    struct swvi_ids threads = {0};
    swvi_threads_of(search->stops.target->pid, &threads);
    for (size_t i = 0; i < threads.count && !search->is_over && has_time(search); i++) {
        pid_t tid = threads.items[i];
        if (tid != search->stops.target->pid && must_be_left_alone(tid))
            continue;
        int error = swvi_stop_for(&search->stops, tid, most_cost(search), try_thread, search);
        if (error)
            note_failed_stop(search, tid, error);
    }
    free(threads.items);
    search->rounds++;
}

/* The host runs meanwhile, and for the larger share of the time if the search goes on. */
static void rest(const struct search *search)
{
    nanosleep(&(struct timespec){.tv_nsec = search->rounds < 500 ? 100000 : 2000000}, NULL);
}

static bool give_up(const struct search *search)
{
    struct swvi_target *target = search->stops.target;
    enum swvi_hazard usual = HAZARD_NONE;
    for (enum swvi_hazard hazard = HAZARD_NONE; hazard < HAZARD_KINDS; hazard++)
        usual = search->hazards[hazard] > search->hazards[usual] ? hazard : usual;
    if (usual == HAZARD_NO_RIGHTS)
        return swvi_target_check(target) && swvi_target_deny(target);
    target->may_pass = true;
    return swvi_target_fail(target,
                            "no safe point was found in %g s, since its threads were %s; try "
                            "again, or start it under `stackweave record --serve`",
                            (double)target->patience_ns / 1e9, swvi_hazard_text(usual));
}

static bool can_take_our_thread(const struct swvi_stops *stops)
{
    const struct swvi_space *space = &stops->space;
    for (const struct swvi_far_module *module = space->modules; module; module = module->next)
        if (swvi_space_symbol(space, module, "__tsan_init", NULL))
            return swvi_target_fail(stops->target,
                                    "it is built with ThreadSanitizer, which must see each thread "
                                    "start; use a build without that");
    /* Before version 2.34, this was in a library of its own. */
    return swvi_space_symbol(space, stops->landmarks.libc, "dlopen", NULL) ||
           swvi_target_fail(stops->target, "its glibc is older than the agent needs; run it with "
                                           "glibc 2.35 or later");
}

bool swvi_inject(struct swvi_target *target, struct swvi_stub_orders *orders,
                 void (*meanwhile)(void *user), void *user)
{
    struct search search = {.stops.target = target,
                            .orders = orders,
                            .meanwhile = meanwhile,
                            .user = user,
                            .start_ns = swvi_clock_ns(CLOCK_MONOTONIC)};
    int error = 0;
    /* Once for each program that it runs meanwhile. */
    while (!search.is_over && has_time(&search)) {
        if (!swvi_target_check(target) || !swvi_filters_may_allow(target))
            return false;
        error = swvi_stops_open(&search.stops, target);
        search.is_over = !error && !can_take_our_thread(&search.stops);
        while (!error && !search.is_over && has_time(&search) &&
               swvi_stops_refresh(&search.stops)) {
            make_round(&search);
            rest(&search);
        }
        swvi_stops_close(&search.stops);
        if (error)
            nanosleep(&(struct timespec){.tv_nsec = 10 * NS_PER_MS}, NULL);
    }
    if (error) {
        target->may_pass = true; /* it may only just have started */
        return swvi_target_fail(target, "it has not loaded glibc, which the agent needs");
    }
    return search.is_over ? search.has_started : give_up(&search);
}

bool swvi_rehouse(struct swvi_target *target)
{
    return swvi_inject(target, NULL, NULL, NULL);
}
