/* Trampolines keep a frame record here, which the native walk follows by itself. */
#include "hosts/python/generated.h"

bool swvi_python_layout(const struct reader *reader, int index, swv_layout_row *row)
{
    (void)reader, (void)index, (void)row;
    return false;
}

bool swvi_python_is_trampoline(const struct reader *reader, uintptr_t pc)
{
    /* stp x29, x30, [sp, #-16]!; mov x29, sp; blr x3 */
    static const uint32_t start[] = {0xa9bf7bfd, 0x910003fd, 0xd63f0060};
    uint32_t code[ARRAY_LENGTH(start)];
    return reader->build->minor >= 12 &&
           swv_walk_read_wild(reader->walk, code, pc - sizeof code, sizeof code) &&
           memcmp(code, start, sizeof code) == 0;
}
