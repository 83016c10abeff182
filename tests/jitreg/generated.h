/* Generated code for the tests, in C and C++. */
#ifndef SWV_TESTS_JITREG_GENERATED_H
#define SWV_TESTS_JITREG_GENERATED_H

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include <stackweave/code.h>

/* clang-format off */
#define STUBS_TEXT(path) #path
/* NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a part of a path */
#define STUBS_PATH(arch) STUBS_TEXT(tests/jitreg/arch/stubs.h)
/* clang-format on */
#include STUBS_PATH(SWV_ARCH)

typedef void call_stub_fn(void (*callee)(void));

/* A copy in anonymous memory, where no module's unwind data describes it. */
static inline void *generate(const void *bytes, size_t length)
{
    char *code = (char *)mmap(NULL, length, PROT_READ | PROT_WRITE | PROT_EXEC,
                              MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (code == MAP_FAILED)
        abort();
    memcpy(code, bytes, length);
    __builtin___clear_cache(code, code + length);
    return code;
}

static inline swv_code_desc describe(const void *start, size_t length, const char *name)
{
    swv_code_desc desc;
    memset(&desc, 0, sizeof desc);
    desc.size = sizeof desc;
    desc.start = start;
    desc.length = length;
    desc.name = name;
    return desc;
}

static inline swv_code_desc describe_call_stub(const void *start, const char *name)
{
    static const uint32_t returns[] = {CALL_STUB_RETURN};
    swv_code_desc desc = describe(start, sizeof call_stub, name);
    desc.shape = SWV_SHAPE_FIXED;
    desc.frame_size = CALL_STUB_FRAME;
    desc.body_offset = CALL_STUB_BODY;
    desc.returns = returns;
    desc.return_count = 1;
    return desc;
}

#endif
