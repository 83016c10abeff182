#include "hosts/v8/regexp.h"

#include <string.h>

#include "base/digest.h"
#include "base/util.h"
#include "hosts/v8/text.h"

#define PREFIX "RegExp /"
#define ELLIPSIS "\xe2\x80\xa6"
#define LONGEST_PATTERN 200 /* bytes */

/* The code's last argument is the JSRegExp, or from V8 13 on its RegExpData. */
static uintptr_t find_pattern(const struct v8_scene *scene, uintptr_t fp)
{
    const struct v8_heap *heap = &scene->heap;
    uintptr_t regexp = v8_as(heap, v8_word(heap, fp + V8_FP_REGEXP), scene->machine->regexp_type);
    return regexp ? v8_word(heap, regexp + scene->machine->regexp_pattern) : 0;
}

/* Patterns that are cut may begin alike. */
static uint64_t digest_pattern(const struct v8_heap *heap, uintptr_t pattern)
{
    struct swvi_digest digest = {.walk = heap->walk, .read = swv_walk_read_wild};
    struct v8_run run;
    if (swvi_v8_run(heap, pattern, 0, &run))
        swvi_digest_memory(&digest, run.address, (size_t)run.length * run.width);
    return swvi_digest_result(&digest);
}

/* With no pattern to show, it is still a regular expression. */
static NOINLINE int describe(const struct v8_heap *heap, int index, uintptr_t pattern)
{
    char name[SWV_MAX_NAME + 1] = PREFIX;
    swv_vm_frame frame = {.size = sizeof frame, .name = name, .kind = SWV_KIND_JIT};
    char *text = name + strlen(PREFIX);
    int length = swvi_v8_text(heap, pattern, text, sizeof name - sizeof PREFIX);
    if (length < 0) {
        name[strlen("RegExp")] = '\0';
    } else if (length <= LONGEST_PATTERN) {
        memcpy(text + length, "/", 2);
    } else {
        for (length = LONGEST_PATTERN; (text[length] & 0xc0) == 0x80; length--)
            continue;
        memcpy(text + length, ELLIPSIS, sizeof ELLIPSIS);
        frame.definition = digest_pattern(heap, pattern);
    }
    swv_walk_remember(heap->walk, &frame);
    return swv_walk_set_name(heap->walk, index, &frame);
}

int swvi_v8_emit_regexp(const struct v8_scene *scene, int index, uintptr_t fp)
{
    swv_vm_frame frame = {.size = sizeof frame};
    uintptr_t pattern = find_pattern(scene, fp);
    return swv_walk_recall(scene->heap.walk, pattern, V8_REGEXP_MEMO, &frame)
               ? swv_walk_set_name(scene->heap.walk, index, &frame)
               : describe(&scene->heap, index, pattern);
}
