#include "profile/internals.h"

#include "hosts/table.h"

#include <stdlib.h>
#include <string.h>

enum holding {
    NO_VM,
    VM_ALONE,
    VM_IN_HOST
};

static uint32_t path_of(const swv_profile *profile, const struct frame *frame)
{
    return module_at(profile, function_at(profile, frame->function)->module)->path;
}

/* A file holds a VM if its plumbing is seen to run a script. `holdings` is by the file's path. */
static bool find_vms(const swv_profile *profile, uint8_t *holdings)
{
    bool found = false;
    for (uint32_t i = 1; i < count_of(profile, STACKS); i++) {
        const struct stack *stack = stack_at(profile, i);
        const struct frame *frame = frame_at(profile, stack->frame);
        if (!may_be_script(profile, frame) || frame->flags & SWV_FRAME_UNPLACED)
            continue;
        const struct frame *caller = frame_at(profile, stack_at(profile, stack->parent)->frame);
        uint32_t path = path_of(profile, caller);
        if (path && !holdings[path] && caller->flags & SWV_FRAME_VM_INTERNAL) {
            bool is_alone = swvi_is_vm_alone(basename(string_at(profile, path)));
            holdings[path] = is_alone ? VM_ALONE : VM_IN_HOST;
            found = true;
        }
    }
    return found;
}

static enum role role_of(const swv_profile *profile, const struct frame *frame,
                         enum holding holding)
{
    const struct function *function = function_at(profile, frame->function);
    if (may_be_script(profile, frame))
        return ROLE_SCRIPT;
    if (function->vm_name)
        return ROLE_BUILTIN;
    if (holding == NO_VM || frame->kind != SWV_KIND_NATIVE)
        return ROLE_NONE;
    if (function->flags & SWV_FRAME_NO_SYMBOL)
        return holding == VM_ALONE ? ROLE_INTERNAL : ROLE_UNNAMED_IN_HOST;
    return holding == VM_ALONE ? ROLE_NAMED : ROLE_NAMED_IN_HOST;
}

uint8_t *swvi_find_roles(const swv_profile *profile, int *error)
{
    uint8_t *holdings = swvi_zeroed(count_of(profile, STRINGS), sizeof *holdings, error);
    uint8_t *roles = NULL;
    if (holdings && find_vms(profile, holdings))
        roles = swvi_zeroed(count_of(profile, FRAMES), sizeof *roles, error);
    for (uint32_t i = 1; roles && i < count_of(profile, FRAMES); i++) {
        const struct frame *frame = frame_at(profile, i);
        roles[i] = role_of(profile, frame, holdings[path_of(profile, frame)]);
    }
    free(holdings);
    return roles;
}

const char *swvi_vm_work_title(unsigned activity)
{
    return activity == SWV_ACTIVITY_GC         ? "[garbage collector]"
           : activity == SWV_ACTIVITY_COMPILER ? "[JIT compiler]"
                                               : NULL;
}

static bool is_unnamed(enum role role)
{
    return role == ROLE_INTERNAL || role == ROLE_UNNAMED_IN_HOST;
}

/* Plumbing and unknown native tail callers neither end a run of unnamed frames nor begin one. */
static bool is_passed_over(const swv_profile *profile, const struct stack *stack)
{
    const struct frame *frame = frame_at(profile, stack->frame);
    return frame->kind == SWV_KIND_NATIVE &&
           (frame->flags & SWV_FRAME_VM_INTERNAL ||
            function_at(profile, frame->function)->flags & SWV_FRAME_TAIL_GAP);
}

/* Whether the VM has named one of the frames since the last script frame by this title. */
static bool is_said_already(const swv_profile *profile, const uint8_t *roles,
                            const struct stack *stack, const char *title)
{
    for (; stack->depth && roles[stack->frame] != ROLE_SCRIPT;
         stack = stack_at(profile, stack->parent)) {
        uint32_t name = function_at(profile, frame_at(profile, stack->frame)->function)->vm_name;
        if (name && strcmp(string_at(profile, name), title) == 0)
            return true;
    }
    return false;
}

struct frame_run swvi_find_vm_work(const swv_profile *profile, const uint8_t *roles, uint32_t stack,
                                   unsigned activity)
{
    const struct frame_run none = {0};
    const char *title = swvi_vm_work_title(activity);
    if (!title && activity != SWV_ACTIVITY_INTERPRETER && activity != SWV_ACTIVITY_JIT)
        return none;
    const struct stack *at = stack_at(profile, stack);
    while (at->depth && (roles[at->frame] == ROLE_NONE || is_passed_over(profile, at)))
        at = stack_at(profile, at->parent);
    /* ROLE_INTERNAL goes to the script whatever the activity, and so needs no proof. */
    if (!is_unnamed(roles[at->frame]) || (!title && roles[at->frame] == ROLE_INTERNAL))
        return none;

    struct frame_run run = {.last = at->depth};
    for (; is_unnamed(roles[at->frame]) || is_passed_over(profile, at);
         at = stack_at(profile, at->parent))
        run.first = at->depth;
    bool is_proved =
        title ? !is_said_already(profile, roles, at, title) : roles[at->frame] == ROLE_SCRIPT;
    return is_proved ? run : none;
}
