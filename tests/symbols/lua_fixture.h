/* Frames as a Lua host reports them, resolved one at a time. */
#ifndef SWV_TESTS_SYMBOLS_LUA_FIXTURE_H
#define SWV_TESTS_SYMBOLS_LUA_FIXTURE_H

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "hosts/lua/definitions.h"
#include "tests/symbols/fixture.h"

/* With a new resolver, which lasts until the next is made. */
static inline struct swvi_process *open_process(const struct swvi_process_desc *desc)
{
    static swv_resolver *resolver;
    swv_resolver_destroy(resolver);
    assert_int_equal(swv_resolver_create(NULL, &resolver), 0);
    return swvi_process_open(resolver, desc);
}

/* A process that starts now, in this folder. With pid 0 it is gone. */
static inline struct swvi_process *start_process(pid_t pid)
{
    char *directory = getcwd(NULL, 0);
    struct swvi_process_desc desc = {.pid = pid, .directory = directory};
    clock_gettime(CLOCK_REALTIME, &desc.started);
    struct swvi_process *process = open_process(&desc);
    free(directory);
    return process;
}

/* A process whose start nobody saw. */
static inline struct swvi_process *meet_process(pid_t pid)
{
    return open_process(&(struct swvi_process_desc){.pid = pid});
}

static inline void take_evidence(const struct swvi_script_function *function, void *user)
{
    swv_frame *frame = user;
    if (function->first_line == frame->first_line && !frame->evidence.bits[0])
        frame->evidence = function->required;
}

/*
 * A frame of the first function to end, among those that begin on that line of `loaded`. What real
 * VMs give as evidence is tested in hosts/lua/text.lua.
 */
static inline swv_frame lua_frame(const char *source, const char *loaded, int first_line)
{
    swv_frame frame = {.name = "hint",
                       .source = source,
                       .vm = "Lua 5.4",
                       .first_line = first_line,
                       .flags = SWV_FRAME_NAME_HINT | SWV_FRAME_SOURCE_FILE,
                       .kind = SWV_KIND_INTERPRETED,
                       .instance = 1};
    assert_int_equal(swvi_lua_list_functions(loaded, strlen(loaded), take_evidence, &frame), 0);
    return frame;
}

static inline const char *name_of(struct swvi_process *process, swv_frame frame)
{
    static struct swvi_source_stack out;
    assert_int_equal(swvi_resolve(process, &frame, 1, &out), 0);
    assert_int_equal(!(out.frames[0].flags & SWV_FRAME_NAME_DEFINED),
                     strcmp(out.frames[0].name, "hint") == 0);
    return out.frames[0].name;
}

#endif
