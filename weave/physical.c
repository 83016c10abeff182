/* The first half of a capture: the physical frames, with their modules and registered names. */
#include <errno.h>
#include <string.h>

#include "weave/weave.h"

#define MAX_BUILD_ID 64

/*
 * Whether another physical frame fits. Physical frames stop at `limit`, so that even a deep stack
 * leaves room for VM frames.
 */
static bool has_room(const struct weave *weave, const char *limit)
{
    const char *after = (const char *)(weave->frames + weave->depth + 1);
    return after <= limit && after <= weave->free_end;
}

/* A module that can be unloaded is copied into the buffer, so that the stack outlives it. */
static const swv_module *copy_module(struct weave *weave, const struct swvi_module *module)
{
    if (!module || module->permanent)
        return module ? &module->info : NULL;
    for (size_t i = 0; i < COPIED_MODULES && i < weave->module_count; i++)
        if (weave->modules[i]->id == module->info.id)
            return weave->modules[i];
    size_t id_size = module->info.build_id_size <= MAX_BUILD_ID ? module->info.build_id_size : 0;
    size_t path_size = strlen(module->info.path) + 1;
    swv_module *copy = swvi_weave_take(weave, sizeof *copy + id_size + path_size);
    if (!copy)
        return NULL;
    uint8_t *bytes = (uint8_t *)(copy + 1);
    *copy = module->info;
    copy->build_id_size = id_size;
    copy->build_id = id_size ? memcpy(bytes, module->info.build_id, id_size) : NULL;
    copy->path = memcpy(bytes + id_size, module->info.path, path_size);
    return weave->modules[weave->module_count++ % COPIED_MODULES] = copy;
}

static void find_module(struct weave *weave, swv_frame *frame)
{
    uintptr_t address = swvi_lookup_address(frame->pc, frame->flags);
    frame->module = copy_module(weave, swvi_cursor_module(&weave->cursor, address));
}

/* Out of line, so that its variables do not lie under the stack that reading a rule takes. */
static NOINLINE void name_registered(struct weave *weave, const swv_code *code, bool inlined)
{
    int index = weave->depth - 1;
    weave->has_registered = true;
    swv_frame *physical = &weave->frames[index].node.frame;
    swv_walk walk = {.cursor = &weave->cursor, .weave = weave};
    swv_vm_frame frame;
    uint32_t position = 0;
    uintptr_t address = swvi_lookup_address(physical->pc, physical->flags);
    do
        swvi_code_frame(code, address, &position, &frame);
    while (frame.flags & SWV_FRAME_INLINED &&
           (!inlined || swvi_weave_emit(&walk, index, &frame, true) == 0));
    if (!(frame.flags & SWV_FRAME_INLINED))
        swvi_weave_name(&walk, index, &frame, true);
}

static struct physical *open_frame(struct weave *weave)
{
    const struct swvi_cursor *cursor = &weave->cursor;
    struct physical *frame = &weave->frames[weave->depth];
    swvi_clear_physical(frame);
    frame->node.frame.pc = cursor->regs.pc;
    frame->node.frame.trust = cursor->trust;
    swvi_regs_get(&cursor->regs, ARCH_SP, &frame->node.frame.sp);
    frame->context = cursor->flags & SWV_FRAME_INTERRUPTED ? cursor->interrupted : NULL;
    frame->known = cursor->regs.known;
#pragma GCC unroll 32
    for (unsigned i = 0; i < ARCH_CALLEE_SAVED_COUNT; i++)
        frame->callee_saved[i] = cursor->regs.value[swvi_callee_saved[i]];
    return frame;
}

/* What SWV_CAPTURE_BYTES allows for a physical frame and a VM frame together. */
#define PAIR_BYTES (SWV_CAPTURE_BYTES(1) - SWV_CAPTURE_BYTES(0))

_Static_assert(sizeof(struct physical) + sizeof(struct node) <= PAIR_BYTES,
               "SWV_CAPTURE_BYTES must hold what it promises");

static const char *physical_limit(const struct weave *weave, bool named)
{
    const char *start = (const char *)weave->frames;
    size_t size = (size_t)(weave->free_end - start);
    return start + (named ? size * sizeof(struct physical) / PAIR_BYTES : size / 8 * 7);
}

void swvi_weave_physical(struct weave *weave, bool named)
{
    const char *limit = physical_limit(weave, named);
    int end = SWV_END_NONE;
    weave->repeat.index = -1;
    weave->cursor.repeat = &weave->repeat;
    while (!end && has_room(weave, limit)) {
        struct swvi_step step;
        swvi_weave_plain_frames(weave, limit < weave->free_end ? limit : weave->free_end);
        swv_frame *frame = &open_frame(weave)->node.frame;
        end = swvi_cursor_step(&weave->cursor, &step);
        if (UNLIKELY(end == SWV_END_BAD_UNWIND_DATA) && weave->cursor.sleeper &&
            swvi_recover_fp(&weave->cursor, step.function_start)) {
            end = SWV_END_NONE;
            continue;
        }
        if (end == STEP_FALSE_FRAME) {
            end = SWV_END_BAD_RETURN;
            break;
        }
        weave->depth++;
        frame->cfa = step.cfa;
        frame->function_start = step.function_start;
        frame->flags = step.flags | SWV_FRAME_PHYSICAL;
        if (step.original_pc)
            frame->pc = step.original_pc;
        if (step.flags & SWV_FRAME_APPROXIMATE)
            weave->header->stack.flags |= SWV_STACK_VM_TRIMMED;
        find_module(weave, frame);
        if (step.code)
            name_registered(weave, step.code, named);
    }
    weave->cursor.repeat = NULL;
    weave->header->stack.end = (uint8_t)(end ? end : SWV_END_DEPTH);
}

/*
 * glibc's backtrace returns our own frames first, which are skipped. It does not say why it
 * stopped.
 */
void swvi_weave_pcs(struct weave *weave, int (*backtrace)(void **pcs, int max))
{
    enum {
        OWN_FRAMES = 32
    };
    const char *limit = physical_limit(weave, true);
    size_t room = (size_t)(limit - (char *)weave->frames) / sizeof(struct physical) + OWN_FRAMES;
    void **pcs = swvi_weave_take(weave, room * sizeof *pcs);
    int saved_errno = errno, count = pcs ? backtrace(pcs, (int)room) : 0, at = 0;
    errno = saved_errno;
    while (at < count && (uintptr_t)pcs[at] != weave->cursor.regs.pc)
        at++;
    weave->lacks_cfas = true;
    do {
        struct physical *frame = open_frame(weave);
        frame->node.frame.flags = weave->cursor.flags | SWV_FRAME_PHYSICAL;
        weave->depth++;
        find_module(weave, &frame->node.frame);
        if (++at < count)
            weave->cursor.regs.pc = (uintptr_t)pcs[at];
        weave->cursor.regs.known = weave->cursor.flags = 0;
        weave->cursor.trust = SWV_TRUST_UNWIND_DATA;
    } while (at < count && has_room(weave, limit));
    weave->header->stack.end = at < count ? SWV_END_DEPTH : SWV_END_UNKNOWN;
}
