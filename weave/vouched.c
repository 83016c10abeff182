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

static bool promise(const struct swvi_vouched *vouched, uintptr_t low, uintptr_t end)
{
    if (!vouched->readable(low, end - low, vouched->user))
        return false;
    /* Under Valgrind each read must still reach swvi_read, which has the kernel copy it. */
    if (!swvi_under_valgrind) {
        vouched->memory->promised_low = low;
        vouched->memory->promised_end = end;
    }
    return true;
}

/*
 * A capture makes thousands of reads, and most heaps are in one piece. So the host is first asked
 * about the whole span from these bytes to those that it last vouched for, and after a few reads
 * that span holds nearly all the rest. It is rounded to whole cells.
 */
static bool ask_host(const struct swvi_vouched *vouched, uintptr_t from, size_t length)
{
    const struct swvi_memory *memory = vouched->memory;
    uintptr_t low = from & -(uintptr_t)CELL_BYTES,
              end = (from + length + CELL_BYTES - 1) & -(uintptr_t)CELL_BYTES;
    if (memory->promised_end) {
        low = low < memory->promised_low ? low : memory->promised_low;
        end = end > memory->promised_end ? end : memory->promised_end;
    }
    return (end >= from + length && promise(vouched, low, end)) ||
           promise(vouched, from, from + length);
}

bool swvi_is_vouched(uintptr_t from, size_t length, void *user)
{
    const struct swvi_vouched *vouched = user;
    return is_in_callback_frame(vouched, from, length) || ask_host(vouched, from, length) ||
           is_permanent_constant(from, length);
}
