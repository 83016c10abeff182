/* In every version, that function alone prints one message when it is asked for statistics. */
#include "hosts/python/collector.h"

#include <string.h>

#include "base/util.h"
#include "hosts/python/machine.h"

static const char message[] = "gc: collecting generation %d...\n";

/* The code that prints it is short, and in a cold part it ends by jumping back. */
#define MAX_PRINTING_BYTES 1024

/* The code of one source file, and so every copy of the collector, lies within so many bytes. */
#define NEIGHBOURHOOD 0x10000

struct search {
    struct python_build *build;
    const void *message;
    const uint8_t *start, *end; /* of a segment of code */
    uintptr_t bias;
    bool is_fixed;
};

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

/* Lists the uses of the message from `at` on, as far as a neighbourhood beyond the first. */
static bool list_uses(const struct search *search, const uint8_t *at, const uint8_t *end)
{
    struct python_build *build = search->build;
    size_t count = 0;
    for (; count < ARRAY_LENGTH(build->collectors) &&
           (at = swvi_python_find_use(at, end, search->message, search->bias, search->is_fixed));
         at++) {
        build->collectors[count++] = describe_use(at, search->start, search->end, search->bias);
        end = end - at > NEIGHBOURHOOD ? at + NEIGHBOURHOOD : end;
    }
    return count;
}

/*
 * Every process does this as it starts, and reading all of the code would be most of calibration.
 * The use lies near the function that starts a collection, unless the compiler knew that it is
 * cold. It then comes early in the code.
 */
static bool search_segment(const struct search *search, const uint8_t *hint)
{
    const uint8_t *start = search->start, *end = search->end;
    if (hint && hint >= start && hint < end &&
        list_uses(search, hint - start > NEIGHBOURHOOD ? hint - NEIGHBOURHOOD : start,
                  end - hint > NEIGHBOURHOOD ? hint + NEIGHBOURHOOD : end))
        return true;
    return list_uses(search, start, end);
}

void swvi_python_find_collector(const struct swvi_binary *binary, struct python_build *build)
{
    const Elf64_Ehdr *elf = (const Elf64_Ehdr *)binary->module.start;
    if (!swvi_binary_holds(binary, elf, sizeof *elf))
        return;
    struct segments segments = {binary, (const void *)((const char *)elf + elf->e_phoff),
                                elf->e_phnum};
    if (!swvi_binary_holds(binary, segments.headers, segments.count * sizeof(Elf64_Phdr)))
        return;
    struct search search = {.build = build,
                            .message = find_message(&segments),
                            .bias = binary->module.bias,
                            .is_fixed = elf->e_type == ET_EXEC};
    const uint8_t *hint = swvi_binary_find_exported(binary, "PyGC_Collect");
    for (size_t i = 0; search.message && i < segments.count; i++) {
        const Elf64_Phdr *header = &segments.headers[i];
        search.start = header->p_flags & PF_X ? constant_bytes(&segments, header) : NULL;
        if (!search.start)
            continue;
        search.end = search.start + header->p_filesz;
        if (search_segment(&search, hint))
            break;
    }
}
