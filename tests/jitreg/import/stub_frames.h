/* Unwind data for copies of call_stub, as a JIT would write it, and what a capture makes of them.
 */
#ifndef SWV_TESTS_JITREG_IMPORT_STUB_FRAMES_H
#define SWV_TESTS_JITREG_IMPORT_STUB_FRAMES_H

#include "base/arch.h"
#include "tests/jitreg/generated.h"

#define CIE_BYTES 24
#define FDE_BYTES 40

/* A section is a CIE, FDEs and a terminator. */
#define SECTION_BYTES(count) (CIE_BYTES + (size_t)(count)*FDE_BYTES + 4)

static inline uint8_t *fde_of(uint8_t *section, size_t index)
{
    return section + CIE_BYTES + index * FDE_BYTES;
}

/* Pointers are of 8 bytes, and relative to what `base` says: 0, 0x10 (their place) or 0x20. */
static inline void write_cie(uint8_t *section, uint8_t base)
{
    const uint8_t cie[CIE_BYTES] = {
        CIE_BYTES - 4, [8] = 1, 'z', 'R', 0, 1, 0x78, ARCH_RA, 1, base | 0x04,
        /* The CFA, and on x86-64 the return address below it. */
        0x0c, ARCH_SP, ARCH_CALL_PUSH, ARCH_CALL_PUSH ? 0x80 | ARCH_RA : 0, ARCH_CALL_PUSH / 8};
    memcpy(section, cie, sizeof cie);
}

/* Right at the stub's call. The terminator after it is written too. */
static inline void write_fde(uint8_t *section, size_t index, uint64_t start, uint8_t frame_size)
{
    uint8_t *fde = fde_of(section, index);
    const uint32_t heading[] = {FDE_BYTES - 4, (uint32_t)(fde + 4 - section)};
    const uint64_t range[] = {start, sizeof call_stub};
    const uint8_t program[] = {0,
                               0x40 | CALL_STUB_BODY,
                               0x0e,
                               (uint8_t)(frame_size + ARCH_CALL_PUSH),
                               0x80 | ARCH_RA,
                               ARCH_CALL_PUSH ? 1 : (uint8_t)(frame_size / 8 - 1)};
    memset(fde, 0, FDE_BYTES + 4);
    memcpy(fde, heading, sizeof heading);
    memcpy(fde + sizeof heading, range, sizeof range);
    memcpy(fde + sizeof heading + sizeof range, program, sizeof program);
}

#define STUB_STRIDE 32

/* Copies of call_stub, STUB_STRIDE apart, and a section that describes them. */
static inline char *generate_stubs(uint8_t *section, size_t count)
{
    char *bytes = calloc(count, STUB_STRIDE);
    if (!bytes)
        abort();
    for (size_t i = 0; i < count; i++)
        memcpy(bytes + i * STUB_STRIDE, call_stub, sizeof call_stub);
    char *code = generate(bytes, count * STUB_STRIDE);
    free(bytes);
    write_cie(section, 0);
    for (size_t i = 0; i < count; i++)
        write_fde(section, i, (uintptr_t)code + i * STUB_STRIDE, CALL_STUB_FRAME);
    return code;
}

static __thread const swv_stack *stub_stack;

static __attribute__((noinline)) void capture_under_stub(void)
{
    static __thread char buffer[SWV_CAPTURE_BYTES(32)];
    if (swv_capture(NULL, NULL, buffer, sizeof buffer, &stub_stack) < 0)
        abort();
}

/* Runs a stub. Returns whether a capture has found its true caller, by registered unwind data. */
static __attribute__((noinline, unused)) bool is_described(const void *stub)
{
    ((call_stub_fn *)stub)(capture_under_stub);
    const swv_frame *frame = swv_stack_next(stub_stack, NULL);
    while (frame && frame->pc - (uintptr_t)stub >= sizeof call_stub)
        frame = swv_stack_next(stub_stack, frame);
    const swv_frame *caller = frame ? swv_stack_next(stub_stack, frame) : NULL;
    const swv_frame *outer = caller ? swv_stack_next(stub_stack, caller) : NULL;
    return outer && caller->trust == SWV_TRUST_REGISTERED &&
           frame->function_start == (uintptr_t)stub &&
           outer->pc == (uintptr_t)__builtin_return_address(0);
}

#endif
