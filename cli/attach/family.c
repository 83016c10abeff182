#include "cli/attach/family.h"

#include <sys/mman.h>

#include "base/array.h"
#include "base/proc_stat.h"
#include "cli/attach/enlist.h"
#include "cli/cli.h"
#include "cli/preload.h"
#include "cli/record/window.h"
#include "symbols/maps.h"

#define RING_FILE "/memfd:stackweave (deleted)"

/* A program that is found twice, this far apart, is attached to. Most end sooner. */
#define LIST_EVERY_NS (100 * NS_PER_MS)

/* The rings are not drained meanwhile. */
#define CHILD_PATIENCE_NS (250 * NS_PER_MS)

/* After these, a process is named in a note, and tried ever more seldom. */
#define QUIET_TRIES 4
#define MOST_DOUBLINGS 9

#define MOST_REFUSALS 8 /* so that their notes leave room for the others */

struct swvi_member {
    pid_t pid, parent;
    uint64_t born_ticks;
    uint64_t stack; /* its first address, which tells one program of the process from the next */
    uint64_t cpu_ticks;
    unsigned sightings, tries; /* of this program */
    unsigned due_sighting;     /* at which it is tried again */
    bool is_settled;           /* it is being sampled, or never will be */
    bool has_ended;
};

static uint64_t tick_ns(void)
{
    return NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
}

static bool is_member(const struct swvi_family *family, pid_t pid)
{
    for (size_t i = 0; i < family->count; i++)
        if (family->members[i].pid == pid)
            return true;
    return false;
}

/* Returns false once it is gone. */
static bool look_at(struct swvi_member *member)
{
    uint64_t fields[STAT_FIELDS];
    if (!swvi_proc_stat(member->pid, fields) ||
        (member->born_ticks && fields[STAT_START_TIME] != member->born_ticks))
        return false;
    member->born_ticks = fields[STAT_START_TIME];
    member->parent = (pid_t)fields[STAT_PARENT];
    member->has_ended = fields[STAT_STATE] == 'Z' && fields[STAT_THREADS] <= 1;
    member->cpu_ticks = 0;
    for (int field = STAT_USER_TIME; field <= STAT_CHILDREN_SYSTEM_TIME; field++)
        member->cpu_ticks += fields[field];
    if (fields[STAT_START_STACK] && fields[STAT_START_STACK] != member->stack) {
        member->stack = fields[STAT_START_STACK];
        member->sightings = member->tries = member->due_sighting = 0;
        member->is_settled = false;
    }
    return true;
}

static bool add_member(struct swvi_family *family, pid_t pid)
{
    struct swvi_member member = {.pid = pid};
    if (!look_at(&member) || (family->count && !is_member(family, member.parent)) ||
        !swvi_array_reserve(&family->members, &family->capacity, family->count + 1, sizeof member))
        return false;
    family->members[family->count++] = member;
    return true;
}

static int compare_ids(const void *a, const void *b)
{
    return *(const pid_t *)a - *(const pid_t *)b;
}

/* Only processes that are new are read. A child may have a lower id than its parent. */
static void find_children(struct swvi_family *family)
{
    struct swvi_ids now = {0}, *before = &family->everyone;
    swvi_ids_list(&now, "/proc");
    if (now.count)
        qsort(now.items, now.count, sizeof *now.items, compare_ids);
    for (bool has_grown = family->count > 0; has_grown;) {
        has_grown = false;
        for (const pid_t *pid = now.items; pid && pid < now.items + now.count; pid++)
            if (!(before->count &&
                  bsearch(pid, before->items, before->count, sizeof *pid, compare_ids)) &&
                *pid != getpid() && !is_member(family, *pid))
                has_grown |= add_member(family, *pid);
    }
    free(before->items);
    *before = now;
}

/* The time of a process that has ended passes to the parent that waits for it. */
static uint64_t count_ticks(struct swvi_family *family)
{
    uint64_t sum = 0;
    for (size_t i = family->count; i--;) {
        struct swvi_member *member = &family->members[i];
        if (look_at(member)) {
            sum += member->cpu_ticks;
            continue;
        }
        family->ended_ticks += is_member(family, member->parent) ? 0 : member->cpu_ticks;
        *member = family->members[--family->count];
    }
    return sum + family->ended_ticks;
}

static uint64_t cpu_ns(void *user)
{
    struct swvi_family *family = user;
    uint64_t sum = count_ticks(family);
    if (sum > family->first_ticks + family->ticks)
        family->ticks = sum - family->first_ticks;
    return family->ticks * tick_ns();
}

static bool holds_ring(pid_t pid)
{
    FILE *maps = swvi_maps_open(pid);
    bool holds = false;
    for (struct mapping mapping; maps && !holds && swvi_maps_next(maps, &mapping);)
        holds = strcmp(mapping.path, RING_FILE) == 0;
    if (maps)
        fclose(maps);
    return holds;
}

static void settle(struct swvi_family *family, struct swvi_member *member)
{
    struct swvi_session *session = family->session;
    struct swvi_target target = {.pid = member->pid, .patience_ns = CHILD_PATIENCE_NS};
    /* An older process may hold the ring of an earlier recording. */
    member->is_settled = (member->born_ticks >= family->began_ticks && holds_ring(member->pid)) ||
                         swvi_enlist(&target, &session->listener, family->agent);
    swvi_listener_poll(&session->listener, swvi_images_greet, &session->images);
    if (member->is_settled || !swvi_living_thread(member->pid))
        return;
    member->is_settled = !target.may_pass;
    unsigned tries = ++member->tries, doublings = tries > QUIET_TRIES ? tries - QUIET_TRIES : 0;
    member->due_sighting =
        member->sightings + (1U << (doublings < MOST_DOUBLINGS ? doublings : MOST_DOUBLINGS));
    if (target.may_pass && tries != QUIET_TRIES)
        return;
    if (family->refusals++ < MOST_REFUSALS)
        swvi_images_note(&session->images, "%s (%d) ran unsampled: %s.", target.name, target.pid,
                         target.why);
    else
        swvi_images_note(&session->images, "More processes ran unsampled.");
}

static bool is_interrupted(void)
{
    sigset_t pending;
    return sigpending(&pending) == 0 &&
           (sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM));
}

/* For no longer than until that time, on CLOCK_MONOTONIC. */
static void settle_members(struct swvi_family *family, unsigned sightings, uint64_t until_ns)
{
    for (size_t i = 0; i < family->count; i++) {
        struct swvi_member *member = &family->members[i];
        if (++member->sightings >= sightings && member->sightings >= member->due_sighting &&
            !member->is_settled && !member->has_ended &&
            swvi_clock_ns(CLOCK_MONOTONIC) < until_ns && !is_interrupted())
            settle(family, member);
    }
}

static bool tend(void *user)
{
    struct swvi_family *family = user;
    uint64_t now_ns = swvi_clock_ns(CLOCK_MONOTONIC);
    if (now_ns - family->listed_ns >= LIST_EVERY_NS) {
        find_children(family);
        count_ticks(family);
        settle_members(family, 2, now_ns + CHILD_PATIENCE_NS);
        family->listed_ns = swvi_clock_ns(CLOCK_MONOTONIC);
    }
    for (size_t i = 0; i < family->count; i++)
        if (!family->members[i].has_ended)
            return true;
    /* A daemon's parent may have ended before we saw either. */
    return swvi_images_have_living(&family->session->images);
}

int swvi_family_enter(struct swvi_family *family, struct swvi_session *session,
                      const struct swvi_sampling *sampling)
{
    family->began_ticks = swvi_clock_ns(CLOCK_BOOTTIME) / tick_ns();
    int status = swvi_private_file(AGENT_FILE, family->agent);
    if (!status)
        status = swvi_session_watch(session, sampling,
                                    (struct swvi_watch){tend, cpu_ns, .user = family});
    if (status)
        return status;
    family->session = session;
    if (add_member(family, family->root.pid))
        family->members->is_settled = true;
    return swvi_enlist(&family->root, &session->listener, family->agent)
               ? 0
               : swvi_target_complain(&family->root);
}

void swvi_family_begin(struct swvi_family *family)
{
    struct swvi_session *session = family->session;
    bool stays_dormant = session->images.is_dormant;
    session->images.is_dormant = true;
    swvi_listener_poll(&session->listener, swvi_images_greet, &session->images);
    find_children(family);
    settle_members(family, 1, UINT64_MAX);
    family->first_ticks = count_ticks(family);
    session->run.start_ns = swvi_clock_ns(CLOCK_MONOTONIC);
    if (!stays_dormant)
        swvi_window_open(session);
}

static void dismiss(const struct swvi_hello *hello, pid_t pid, struct swvi_ring *ring, void *user)
{
    (void)hello, (void)pid, (void)user;
    if (ring) {
        ring->closed = 1;
        munmap(ring, sizeof *ring);
    }
}

void swvi_family_free(struct swvi_family *family)
{
    /* If the recording could not be opened, the root's hello still waits. */
    if (family->session) {
        swvi_listener_poll(&family->session->listener, dismiss, NULL);
        swvi_relay_close(&family->session->relay);
    }
    free(family->members);
    free(family->everyone.items);
}
