/* A crash in a built-in function, which an interpreter calls through an inlined helper. */
#include "tests/runtime/crash/victim/victim.h"

static inline __attribute__((always_inline)) void call_builtin(void)
{
    segv();
    sink++;
}

REAL_FRAME static void interpret(void)
{
    call_builtin();
}

static int report_script(swv_walk *walk, void *user)
{
    int index = 0;
    while (index < swv_walk_depth(walk) &&
           swv_walk_frame(walk, index)->function_start != (uintptr_t)interpret)
        index++;
    swv_vm_frame inner = {sizeof inner, "inner", .source = "toy", .line = 1,
                          .flags = SWV_FRAME_INLINED};
    swv_vm_frame outer = {sizeof outer, "outer", .source = "toy", .line = 2};
    int error = swv_walk_emit(walk, index, &inner);
    for (int i = 0; !error && i < *(const int *)user; i++)
        error = swv_walk_emit(walk, index, &outer);
    return error;
}

static void run_script(int depth)
{
    swv_vm_desc desc = {.size = sizeof desc, .name = "toy", .walk = report_script, .user = &depth};
    CHECK(swv_vm_register(&desc, NULL) == 0);
    interpret();
}

static void in_a_script(void)
{
    run_script(1);
}

static void in_a_deep_script(void)
{
    run_script(40);
}

SCENES(NAMED(in_a_script), NAMED(in_a_deep_script))
