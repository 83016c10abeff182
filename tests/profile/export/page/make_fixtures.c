/* Usage: make_page_fixtures NAME...   Writes NAME.swv, a recording for the flame graph's tests. */
#include "tests/profile/fixture.h"

#include <stdio.h>
#include <string.h>

/* 10,000 periods in four functions, under the same 50 callers. */
static void add_deep(struct swvi_writer *writer)
{
    enum {
        CALLERS = 50
    };
    static const struct {
        const char *name;
        uint32_t weight;
    } leaves[] = {{"heavy_needle", 6000}, {"hay", 3099}, {"light_needle", 900}, {"thin_needle", 1}};
    char names[CALLERS][20];
    for (size_t leaf = 0; leaf < sizeof leaves / sizeof *leaves; leaf++) {
        swv_source_frame frames[CALLERS + 1];
        for (int i = 0; i < CALLERS; i++) {
            snprintf(names[i], sizeof names[i], "caller_%d", i + 1);
            frames[i] = native(names[i], 0);
        }
        frames[CALLERS] = native(leaves[leaf].name, 0);
        add_stack(writer, SAMPLE(.weight = leaves[leaf].weight), frames, CALLERS + 1);
    }
}

/* One stack for each way in which a stack can fall short. */
static void add_markers(struct swvi_writer *writer)
{
    swv_source_frame top = native("main", 0), run = script("run", "app.lua", 1, 2, 0);
    for (int end = SWV_END_ROOT + 1; end <= SWV_END_UNKNOWN; end++)
        ADD(writer, SAMPLE(.end = (uint8_t)end), top);
    ADD(writer, SAMPLE(.stack_flags = SWV_STACK_VM_TRIMMED), top, run);
    ADD(writer, SAMPLE(.stack_flags = SWV_STACK_VM_LOST), top);
    ADD(writer, SAMPLE(.stack_flags = SWV_STACK_VM_UNREAD), top);
    ADD(writer, SAMPLE(.stack_flags = SWV_STACK_UNPLACED),
        script("run", "app.lua", 1, 2, SWV_FRAME_UNPLACED), top);
    ADD(writer, SAMPLE(.stack_flags = SWV_STACK_GAP), top,
        {.name = "[native frames missing]", .flags = SWV_FRAME_GAP}, run);
    ADD(writer, SAMPLE(.weight = 1), top, {.flags = SWV_FRAME_TAIL_GAP}, run);
    add_stack(writer, SAMPLE(.weight = 1), NULL, 0);
    add_stack(writer, SAMPLE(.stack_flags = SWV_STACK_WAITING, .end = SWV_END_UNKNOWN), NULL, 0);
}

/* 100 periods: 10 running, 5 queued and 85 waiting. */
static void add_wall(struct swvi_writer *writer)
{
    swv_source_frame top = native("main", 0), serve = script("serve", "app.lua", 3, 4, 0);
    for (int i = 0; i < 10; i++)
        ADD(writer, SAMPLE(.activity = SWV_ACTIVITY_INTERPRETER), top, serve);
    ADD(writer, SAMPLE(.weight = 5, .stack_flags = SWV_STACK_QUEUED), top, serve);
    ADD(writer, SAMPLE(.weight = 68, .stack_flags = SWV_STACK_WAITING), top, serve,
        native("read", 0));
    ADD(writer, SAMPLE(.weight = 17, .stack_flags = SWV_STACK_WAITING), top, native("poll", 0));
}

/* 16 MiB, of which keep's one is live. Its share is 6.25%, a tie for rounding. */
static void add_bytes(struct swvi_writer *writer)
{
    swv_source_frame top = native("main", 0);
    ADD(writer, SAMPLE(.weight = 1 << 20), top, script("keep", "app.lua", 1, 2, 0));
    ADD(writer, SAMPLE(.weight = 15 << 20), top, script("churn", "app.lua", 5, 6, 0));
    swvi_writer_mark_live(writer, 1, 1);
}

/* 20,000 stacks of 20 frames among 5,000 functions, and as much again in a recursion 2,000 deep. */
static void add_large(struct swvi_writer *writer)
{
    enum {
        FUNCTIONS = 5000,
        STACKS = 20000,
        DEPTH = 20,
        RECURSION = 2000
    };
    static char names[FUNCTIONS][16];
    static swv_source_frame frames[RECURSION + 1];
    for (int i = 0; i < FUNCTIONS; i++)
        snprintf(names[i], sizeof names[i], "f%d", i);
    for (uint32_t stack = 0, seed = 1; stack < STACKS; stack++) {
        for (uint32_t i = 0; i < DEPTH; i++) {
            seed = seed * 1664525 + 1013904223;
            frames[i] = native(names[(seed >> 8) % (i < 6 ? i + 1 : FUNCTIONS)], 0);
        }
        add_stack(writer, SAMPLE(.weight = 1), frames, DEPTH);
    }
    for (int i = 0; i <= RECURSION; i++)
        frames[i] = native(i < RECURSION ? "recurse" : "bottom", 0);
    add_stack(writer, SAMPLE(.weight = STACKS), frames, RECURSION + 1);
}

static const struct fixture {
    const char *name;
    void (*add)(struct swvi_writer *writer);
    bool wall;
    uint32_t interval;
} fixtures[] = {
    {.name = "plain", .add = add_fixture},
    {.name = "deep", .add = add_deep},
    {.name = "markers", .add = add_markers, .wall = true},
    {.name = "wall", .add = add_wall, .wall = true},
    {.name = "bytes", .add = add_bytes, .interval = 4096},
    {.name = "large", .add = add_large},
};

static int write_named(const char *name)
{
    const struct fixture *fixture = fixtures;
    while (strcmp(fixture->name, name) != 0)
        if (++fixture == fixtures + sizeof fixtures / sizeof *fixtures)
            return -1;
    struct swvi_run run = fixture_run;
    run.wall = fixture->wall;
    run.interval = fixture->interval;
    run.period_ns = run.interval ? 1 : run.period_ns;
    char path[32];
    snprintf(path, sizeof path, "%s.swv", fixture->name);
    struct swvi_writer *writer;
    int result = swvi_writer_open(path, &run, &writer, NULL);
    if (result < 0)
        return result;
    fixture->add(writer);
    result = swvi_writer_finish(writer, NULL);
    swvi_writer_free(writer);
    return result;
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        if (write_named(argv[i]) < 0)
            return 1;
    return 0;
}
