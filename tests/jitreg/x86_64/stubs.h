/* Machine code for the tests to copy. */
#ifndef SWV_TESTS_JITREG_X86_64_STUBS_H
#define SWV_TESTS_JITREG_X86_64_STUBS_H

#include <stdint.h>

/* sub rsp, 40; call rdi; add rsp, 40; ret */
static const uint8_t call_stub[] = {0x48, 0x83, 0xec, 40, 0xff, 0xd7, 0x48, 0x83, 0xc4, 40, 0xc3};
#define CALL_STUB_FRAME 40
#define CALL_STUB_BODY 4
#define CALL_STUB_RETURN 10

/* The same with 16 bytes more. */
static const uint8_t wide_call_stub[] = {0x48, 0x83, 0xec, 56, 0xff, 0xd7,
                                         0x48, 0x83, 0xc4, 56, 0xc3};

/* dec rdi; jnz back; ret */
static const uint8_t spin_stub[] = {0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3};

#endif
