#include "hosts/ffi/adapter.h"

#define ADR_OFFSET 0x60ffffe0

const struct swvi_ffi_step swvi_ffi_landing_pad = {0xd503241f, 0xc0, 4, 0}; /* bti */

const struct swvi_ffi_stub swvi_ffi_stubs[] = {
    /* The trampoline that is written into a closure. */
    {{
        {0x58000090, 0, 4, 0}, /* ldr x16, entry */
        {0x10fffff1, 0, 4, 0}, /* adr x17, closure */
        {0xd61f0200, 0, 4, 0}, /* br x16 */
    }},
    /* A static trampoline, from libffi 3.4 on. */
    {{
        {0xd10043ff, 0, 4, 0},           /* sub sp, sp, #16 */
        {0xf90003f1, 0, 4, 16},          /* str x17, [sp] */
        {0x10000011, ADR_OFFSET, 4, 16}, /* adr x17, closure */
        {0xf9400231, 0, 4, 16},          /* ldr x17, [x17] */
        {0xf90007f1, 0, 4, 16},          /* str x17, [sp, #8] */
        {0x10000011, ADR_OFFSET, 4, 16}, /* adr x17, entry */
        {0xf9400231, 0, 4, 16},          /* ldr x17, [x17] */
        {0xd61f0220, 0, 4, 16},          /* br x17 */
    }},
    /* The code that a static trampoline jumps to. */
    {{
        {0xf94007f1, 0, 4, 16},        /* ldr x17, [sp, #8] */
        {0x910043ff, 0, 4, 16},        /* add sp, sp, #16 */
        {0x14000000, 0x3ffffff, 4, 0}, /* b */
    }},
    {{{0}}},
};
