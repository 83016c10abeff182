#include "native/sleeper.h"

#include "native/derive.h"

#define WORD sizeof(uintptr_t)
#define MAX_SEARCHED_BYTES 4096

static bool read_return(struct swvi_cursor *cursor, uintptr_t record, uintptr_t *address)
{
    return swvi_read_word(&cursor->memory, record + WORD, address) &&
           swvi_is_return_address(cursor, *address);
}

/*
 * Where the frame's size is not fixed, a record counts only if its call names this very function.
 * If two do, one is left over from a call that has returned, and nothing tells which.
 */
static uintptr_t only_record(struct swvi_cursor *cursor, uintptr_t function_start, uintptr_t first,
                             uintptr_t last)
{
    uintptr_t found = 0, address, entry;
    for (uintptr_t at = first; at <= last; at += WORD) {
        if (!read_return(cursor, at, &address) || !swvi_find_callee(cursor, address, &entry) ||
            entry != function_start)
            continue;
        if (found)
            return 0;
        found = at;
    }
    return found;
}

bool swvi_recover_fp(struct swvi_cursor *cursor, uintptr_t function_start)
{
    uintptr_t sp, least, most, address;
    if (!function_start || cursor->regs.known & REG_BIT(ARCH_FP) ||
        !swvi_regs_get(&cursor->regs, ARCH_SP, &sp) ||
        !swvi_derive_frame_size(cursor, function_start, &least, &most) ||
        most - least > MAX_SEARCHED_BYTES)
        return false;
    swvi_cursor_enter_guard(cursor);
    uintptr_t record = sp + least;
    if (least != most)
        record = only_record(cursor, function_start, record, sp + most);
    if (!record || !read_return(cursor, record, &address))
        return false;
    swvi_regs_set(&cursor->regs, ARCH_FP, record);
    return true;
}
