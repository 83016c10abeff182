#include "hosts/ffi/adapter.h"

#define DISPLACEMENT(at) (UINT64_C(0xffffffff) << 8 * (at))

const struct swvi_ffi_step swvi_ffi_landing_pad = {0xfa1e0ff3, 0, 4, 0}; /* endbr64 */

const struct swvi_ffi_stub swvi_ffi_stubs[] = {
    /* The trampoline that is written into a closure. */
    {{
        {0xffffff00158d4c, 0xff000000, 7, 0}, /* lea closure(%rip), %r10 */
        {0x25ff, 0xff0000, 6, 0},             /* jmp *entry(%rip) */
    }},
    /* A static trampoline, from libffi 3.4 on. */
    {{
        {0x10ec8348, 0, 4, 0},              /* sub $16, %rsp */
        {0x2414894c, 0, 4, 16},             /* mov %r10, (%rsp) */
        {0x158b4c, DISPLACEMENT(3), 7, 16}, /* mov closure(%rip), %r10 */
        {0x082454894c, 0, 5, 16},           /* mov %r10, 8(%rsp) */
        {0x158b4c, DISPLACEMENT(3), 7, 16}, /* mov entry(%rip), %r10 */
        {0xe2ff41, 0, 3, 16},               /* jmp *%r10 */
    }},
    /* The code that a static trampoline jumps to. */
    {{
        {0x0824548b4c, 0, 5, 16}, /* mov 8(%rsp), %r10 */
        {0x10c48348, 0, 4, 16},   /* add $16, %rsp */
        {0xe9, 0x02, 1, 0},       /* jmp, near or short */
    }},
    {{{0}}},
};
