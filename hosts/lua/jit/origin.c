/* This runs inside a call that the VM has made, so the VM's memory is sound and needs no checks. */
#include "hosts/lua/jit/objects.h"
#include "hosts/lua/labels.h"

#define CFRAME_RESUMES 1 /* among LJ_CFRAME_FLAGS */

enum {
    OP_TAIL_CALL_FIRST = 67,
    OP_TAIL_CALL_LAST = 68
};

/* A host may also use a thread for one plain call after another, and its labels then stay. */
static bool was_resumed(const struct lj_thread *thread)
{
    uintptr_t outermost = 0;
    for (uintptr_t at = thread->cframe; at & ~LJ_CFRAME_FLAGS;
         at = ((const struct lj_cframe *)(at & ~LJ_CFRAME_FLAGS))->previous)
        outermost = at;
    return outermost & CFRAME_RESUMES;
}

/* A tail call would put another function in this one's place. */
static bool stays_in_place(const struct lj_closure *closure)
{
    if (closure->id != LJ_ID_LUA)
        return false;
    const uint8_t *code = (const uint8_t *)closure->code;
    const struct lj_proto *proto = (const struct lj_proto *)closure->code - 1;
    for (size_t i = 0; i < proto->code_length; i++) {
        uint8_t opcode = code[i * LJ_INSTRUCTION];
        if (opcode >= OP_TAIL_CALL_FIRST && opcode <= OP_TAIL_CALL_LAST)
            return false;
    }
    return true;
}

uintptr_t swvi_lj_origin(const void *state)
{
    const struct lj_thread *thread = state;
    if (thread->type != LJ_THREAD)
        return 0;
    uintptr_t bottom = lj_object(((const uint64_t *)thread->stack)[2], LJ_FUNCTION);
    return bottom && was_resumed(thread) && stays_in_place((const struct lj_closure *)bottom)
               ? bottom
               : 0;
}
