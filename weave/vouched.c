#include "weave/vouched.h"

#include "base/notes.h"
#include "native/module.h"

static bool is_in_callback_frame(const struct swvi_vouched *vouched, uintptr_t from, size_t length)
{
    return from >= (uintptr_t)__builtin_frame_address(0) && from + length <= vouched->stack_top;
}

/* Writable data is left out, since a program may keep a guard page among its variables. */
static bool is_permanent_constant(uintptr_t from, size_t length)
{
    const struct swvi_module *module = swvi_module_permanent(from);
    const Elf64_Phdr *segment = module ? swvi_segment_find(module->headers, module->header_count,
                                                           from - module->info.bias, length)
                                       : NULL;
    return segment && !(segment->p_flags & PF_W);
}

bool swvi_is_vouched(uintptr_t from, size_t length, void *user)
{
    const struct swvi_vouched *vouched = user;
    return is_in_callback_frame(vouched, from, length) ||
           vouched->readable(from, length, vouched->user) || is_permanent_constant(from, length);
}
