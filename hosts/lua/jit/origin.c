/* This runs inside a call that the VM has made, so the VM's memory is sound and needs no checks. */
#include "hosts/lua/jit/objects.h"
#include "hosts/lua/labels.h"

#define CFRAME_RESUMES 1 /* among LJ_CFRAME_FLAGS */

enum {
    OP_TAIL_CALL_FIRST = 67,
    OP_TAIL_CALL_LAST = 68
};

/* A host may also use a thread for one plain call after another, and its labels then stay. */
static bool was_resumed(uintptr_t cframe)
{
    uintptr_t outermost = 0;
    for (uintptr_t at = cframe; at & ~LJ_CFRAME_FLAGS;
         at = ((const struct lj_cframe *)(at & ~LJ_CFRAME_FLAGS))->previous)
        outermost = at;
    return outermost & CFRAME_RESUMES;
}

/* A tail call would put another function in this one's place. */
static bool stays_in_place(const uint8_t *code, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        uint8_t opcode = code[i * LJ_INSTRUCTION];
        if (opcode >= OP_TAIL_CALL_FIRST && opcode <= OP_TAIL_CALL_LAST)
            return false;
    }
    return true;
}

static uintptr_t wide_origin(const struct lj_thread *thread)
{
    if (thread->type != LJ_THREAD)
        return 0;
    uintptr_t bottom = lj_object(((const uint64_t *)thread->stack)[2], LJ_FUNCTION);
    const struct lj_closure *closure = (const void *)bottom;
    if (!bottom || !was_resumed(thread->cframe) || closure->id != LJ_ID_LUA)
        return 0;
    const struct lj_proto *proto = (const struct lj_proto *)closure->code - 1;
    return stays_in_place((const uint8_t *)(proto + 1), proto->code_length) ? bottom : 0;
}

/* The slot has no tag, but it is known to be a frame's if its link is that of a resumption. */
static uintptr_t narrow_origin(const struct lj_narrow_thread *thread)
{
    const struct lj_narrow_frame *bottom =
        (const struct lj_narrow_frame *)(uintptr_t)thread->stack + 1;
    const struct lj_narrow_closure *closure = (const void *)(uintptr_t)bottom->function;
    if (bottom->link != (LJ_SLOT | LJ_LINK_PROTECTED_C) || !was_resumed(thread->cframe) ||
        closure->id != LJ_ID_LUA)
        return 0;
    const struct lj_narrow_proto *proto =
        (const struct lj_narrow_proto *)(uintptr_t)closure->code - 1;
    return stays_in_place((const uint8_t *)(proto + 1), proto->code_length) ? bottom->function : 0;
}

uintptr_t swvi_lj_origin(const void *state)
{
    return lj_is_narrow_thread(state) ? narrow_origin(state) : wide_origin(state);
}
