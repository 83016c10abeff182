/* In every version, that function alone prints one message when it is asked for statistics. */
#include "hosts/python/collector.h"

#include <string.h>

#include "base/util.h"
#include "hosts/python/machine.h"

static const char message[] = "gc: collecting generation %d...\n";

/* The code that prints it is short, and in a cold part it ends by jumping back. */
#define MAX_PRINTING_BYTES 1024

struct segments {
    const struct swvi_binary *binary;
    const Elf64_Phdr *headers;
    size_t count;
};

/* The bytes of a loaded segment that nothing writes to, or NULL. */
static const uint8_t *constant_bytes(const struct segments *segments, const Elf64_Phdr *header)
{
    const uint8_t *start = (const uint8_t *)(segments->binary->module.bias + header->p_vaddr);
    return header->p_type == PT_LOAD && (header->p_flags & (PF_R | PF_W)) == PF_R &&
                   swvi_binary_holds(segments->binary, start, header->p_filesz)
               ? start
               : NULL;
}

/* Constants come after code, so the search begins with the last segment. */
static const void *find_message(const struct segments *segments)
{
    const void *found = NULL;
    for (size_t i = segments->count; !found && i-- > 0;) {
        const uint8_t *start = constant_bytes(segments, &segments->headers[i]);
        found =
            start ? memmem(start, segments->headers[i].p_filesz, message, sizeof message) : NULL;
    }
    return found;
}

static struct python_collector describe_use(const uint8_t *use, const uint8_t *start,
                                            const uint8_t *end, uintptr_t bias)
{
    struct python_collector collector = {.message = (uintptr_t)use - bias};
    size_t count = 0;
    for (const uint8_t *at = use; at < use + MAX_PRINTING_BYTES && end - at >= JUMP_BYTES &&
                                  count < ARRAY_LENGTH(collector.jumps);
         at++) {
        uintptr_t target = swvi_python_far_jump(at);
        if (target >= (uintptr_t)start && target < (uintptr_t)end)
            collector.jumps[count++] = target - bias;
    }
    return collector;
}

void swvi_python_find_collector(const struct swvi_binary *binary, struct python_build *build)
{
    const Elf64_Ehdr *elf = (const Elf64_Ehdr *)binary->module.start;
    uintptr_t bias = binary->module.bias;
    if (!swvi_binary_holds(binary, elf, sizeof *elf))
        return;
    struct segments segments = {binary, (const void *)((const char *)elf + elf->e_phoff),
                                elf->e_phnum};
    if (!swvi_binary_holds(binary, segments.headers, segments.count * sizeof(Elf64_Phdr)))
        return;
    const void *text = find_message(&segments);
    size_t count = 0;
    for (size_t i = 0; text && i < segments.count; i++) {
        const Elf64_Phdr *header = &segments.headers[i];
        const uint8_t *start = header->p_flags & PF_X ? constant_bytes(&segments, header) : NULL;
        for (const uint8_t *at = start;
             at && count < ARRAY_LENGTH(build->collectors) &&
             (at = swvi_python_find_use(at, start + header->p_filesz, text, bias,
                                        elf->e_type == ET_EXEC));
             at++)
            build->collectors[count++] = describe_use(at, start, start + header->p_filesz, bias);
    }
}
