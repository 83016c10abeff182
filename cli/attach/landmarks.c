#include "cli/attach/landmarks.h"

#include <link.h>
#include <stdlib.h>

#include "cli/attach/machine.h"
#include "runtime/agent/guest.h"

#define MOST_MODULES 65536
#define MOST_CODE_BYTES (1U << 20)

/* With C++'s operators new and delete, and the further calls of jemalloc and tcmalloc. */
static const char *const allocating[] = {
    "malloc",       "free",     "calloc",    "realloc",     "memalign",    "posix_memalign",
    "valloc",       "pvalloc",  "mallopt",   "malloc_trim", "malloc_info", "aligned_alloc",
    "malloc_stats", "mallinfo", "mallinfo2", "mallocx",     "rallocx",     "xallocx",
    "dallocx",      "sdallocx", "mallctl",   "tc_malloc",   "tc_free",     "_Znwm",
    "_Znam",        "_ZdlPv",   "_ZdaPv",    "_ZdlPvm",     "_ZdaPvm",     NULL};

/* An earlier run with --alloc has pointed the usual names at the agent, but not these. */
static const char *const allocating_in_libc[] = {
    "__libc_malloc",   "__libc_free",   "__libc_calloc",  "__libc_realloc",
    "__libc_memalign", "__libc_valloc", "__libc_pvalloc", NULL};

static const char *const locking[] = {"pthread_mutex_lock", "pthread_mutex_timedlock",
                                      "pthread_mutex_clocklock", "syscall", NULL};

bool swvi_function_set_holds(const struct swvi_function_set *set, uintptr_t start)
{
    for (size_t i = 0; i < set->count; i++)
        if (set->starts[i] == start)
            return true;
    return false;
}

static void add(struct swvi_function_set *set, uintptr_t start)
{
    if (start && set->count < ARRAY_LENGTH(set->starts) && !swvi_function_set_holds(set, start))
        set->starts[set->count++] = start;
}

/* Any bytes that look like a jump count as one, which at worst adds a function too many. */
static void add_jump_targets(struct swvi_function_set *set, const struct swvi_space *space,
                             struct swvi_far_module *module, uintptr_t start)
{
    struct swvi_fde function, target;
    if (!swvi_space_function(space, module, start, &function) || function.length > MOST_CODE_BYTES)
        return;
    uint8_t *code = malloc(function.length);
    size_t size =
        code && swvi_space_read(space, function.start, code, function.length) ? function.length : 0;
    for (size_t at = 0; at < size; at++) {
        uintptr_t to = swvi_jump_target(code + at, size - at, function.start + at);
        if (to && swvi_space_function(space, module, to, &target) && target.start == to)
            add(set, to);
    }
    free(code);
}

/* A function that ends in a jump leaves no frame, so the one that it jumps to is added too. */
static void add_functions(struct swvi_function_set *set, const struct swvi_space *space,
                          struct swvi_far_module *module, const char *const *names)
{
    size_t next = set->count;
    for (; *names; names++)
        add(set, swvi_space_symbol(space, module, *names, NULL));
    for (; next < set->count; next++)
        add_jump_targets(set, space, module, set->starts[next]);
}

static void give_roles(struct swvi_landmarks *landmarks, struct swvi_space *space)
{
    for (size_t i = 0; i < space->region_count; i++)
        swvi_space_module(space, space->regions[i].start);
    for (struct swvi_far_module *module = space->modules; module; module = module->next) {
        if (swvi_space_symbol(space, module, "_rtld_global", NULL))
            module->role = ROLE_LOADER;
        else if (swvi_space_symbol(space, module, "gnu_get_libc_version", NULL))
            module->role = ROLE_LIBC;
        else if (swvi_space_symbol(space, module, "malloc", NULL))
            module->role = ROLE_ALLOCATOR;
        if (!landmarks->guest_entry) {
            landmarks->guest_entry = swvi_space_symbol(space, module, GUEST_ENTRY, NULL);
            landmarks->guest_rehouse = swvi_space_symbol(space, module, GUEST_REHOUSE, NULL);
        }
    }
}

/* The executable's entry in the loader's list, or 0. */
static uintptr_t first_link(const struct swvi_space *space)
{
    const struct swvi_far_module *loader = space->modules;
    while (loader && loader->role != ROLE_LOADER)
        loader = loader->next;
    uintptr_t address = loader ? swvi_space_symbol(space, loader, "_r_debug", NULL) : 0;
    struct r_debug list;
    return address && swvi_space_read(space, address, &list, sizeof list) ? (uintptr_t)list.r_map
                                                                          : 0;
}

/* The list leaves out any other libc that dlmopen has loaded. */
static void go_through_list(struct swvi_landmarks *landmarks, struct swvi_space *space)
{
    uintptr_t address = first_link(space);
    struct link_map link;
    for (size_t i = 0; i < MOST_MODULES && !landmarks->libc; i++) {
        if (!address || !swvi_space_read(space, address, &link, sizeof link))
            return;
        address = (uintptr_t)link.l_next;
        struct swvi_far_module *module = space->modules;
        while (module && module->dynamic != (uintptr_t)link.l_ld)
            module = module->next;
        if (module && module->role == ROLE_LIBC)
            landmarks->libc = module;
        if (module && module->role == ROLE_ALLOCATOR && i == 0) {
            module->role = ROLE_OTHER; /* most of an executable is no allocator */
            add_functions(&landmarks->allocating, space, module, allocating);
        }
    }
}

static uintptr_t find_signal_return(const struct swvi_space *space, struct swvi_far_module *libc)
{
    struct swvi_fde fde;
    swvi_space_function(space, libc, 0, &fde); /* which copies its unwind data */
    if (!libc->index.count)
        return 0;
    for (size_t offset = libc->index.eh_frame - libc->unwind.address;
         swvi_eh_next_fde(&libc->unwind, &offset, &fde) == 1;) {
        /* Its record begins a byte early, for unwinders that look before a return address. */
        for (uintptr_t at = fde.start; fde.signal && at <= fde.start + 1; at++)
            if (swvi_is_signal_return(space, at))
                return at;
    }
    return 0;
}

bool swvi_landmarks_find(struct swvi_landmarks *landmarks, struct swvi_space *space)
{
    *landmarks = (struct swvi_landmarks){0};
    give_roles(landmarks, space);
    go_through_list(landmarks, space);
    if (!landmarks->libc)
        return false;
    add_functions(&landmarks->allocating, space, landmarks->libc, allocating);
    add_functions(&landmarks->allocating, space, landmarks->libc, allocating_in_libc);
    add_functions(&landmarks->locking, space, landmarks->libc, locking);
    landmarks->signal_return = find_signal_return(space, landmarks->libc);
    return landmarks->signal_return != 0;
}
