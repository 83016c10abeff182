/* The parts of machine.h that are the same on every processor. */
#include "hosts/lua/jit/machine.h"

const struct lj_span *swvi_lj_span_at(const struct lj_vm *vm, uintptr_t address)
{
    uintptr_t offset = address - vm->bias - vm->build.interpreter.start;
    const struct lj_span *span = vm->build.spans;
    for (size_t left = vm->build.span_count, half; (half = left / 2); left -= half)
        span += span[half].offset <= offset ? half : 0;
    return span;
}

bool swvi_lj_is_own_global(const struct lj_reader *reader, uintptr_t global)
{
    const struct lj_vm *vm = reader->vm;
    struct lj_reader unsure = lj_unsure(reader);
    uintptr_t dispatch = global + vm->build.dispatch;
    /* Once the address is proved, a plain read makes its page free for the rest of the capture. */
    return lj_within(vm, vm->build.interpreter, lj_word(&unsure, dispatch)) &&
           lj_word(reader, dispatch);
}

bool swvi_lj_go_to_base(const struct lj_reader *reader, struct lj_cursor *cursor, uintptr_t base,
                        uintptr_t pc, uint64_t link)
{
    cursor->base = base;
    cursor->pc = pc;
    /* The link may be whatever a register holds. */
    struct lj_reader unsure = lj_unsure(reader);
    if (!lj_may_be_base(cursor, base) || (link && !swvi_lj_follow(&unsure, cursor, link)))
        return false;
    /* A vararg link leads only to the same function's first frame, so follow one link more. */
    if (lj_link_type(link) == LJ_LINK_VARARG &&
        !swvi_lj_follow(reader, cursor, swvi_lj_link_at(reader, cursor->base)))
        return false;
    return true;
}
