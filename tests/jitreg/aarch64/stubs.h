/* Machine code for the tests to copy. */
#ifndef SWV_TESTS_JITREG_AARCH64_STUBS_H
#define SWV_TESTS_JITREG_AARCH64_STUBS_H

#include <stdint.h>

/* stp x29, x30, [sp, #-48]!; blr x0; ldp x29, x30, [sp], #48; ret */
static const uint32_t call_stub[] = {0xa9bd7bfd, 0xd63f0000, 0xa8c37bfd, 0xd65f03c0};
#define CALL_STUB_FRAME 48
#define CALL_STUB_BODY 4
#define CALL_STUB_RETURN 12

/* The same with 16 bytes more. */
static const uint32_t wide_call_stub[] = {0xa9bc7bfd, 0xd63f0000, 0xa8c47bfd, 0xd65f03c0};

/* subs x0, x0, #1; b.ne back; ret */
static const uint32_t spin_stub[] = {0xf1000400, 0x54ffffe1, 0xd65f03c0};

#endif
