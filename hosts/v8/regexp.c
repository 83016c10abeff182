#include "hosts/v8/regexp.h"

#include <string.h>

#include "base/util.h"
#include "hosts/v8/text.h"

#define PREFIX "RegExp /"

/* The code's last argument is the JSRegExp, or from V8 13 on its RegExpData. */
static uintptr_t find_pattern(const struct v8_scene *scene, uintptr_t fp)
{
    const struct v8_heap *heap = &scene->heap;
    uintptr_t regexp = v8_as(heap, v8_word(heap, fp + V8_FP_REGEXP), scene->machine->regexp_type);
    return regexp ? v8_word(heap, regexp + scene->machine->regexp_pattern) : 0;
}

/* With no pattern to show, it is still a regular expression. */
static NOINLINE int describe(const struct v8_heap *heap, int index, uintptr_t pattern)
{
    char name[SWV_MAX_NAME + 1] = PREFIX;
    swv_vm_frame frame = {.size = sizeof frame, .name = name, .kind = SWV_KIND_JIT};
    char *text = name + strlen(PREFIX);
    int length = swvi_v8_text(heap, pattern, text, sizeof name - sizeof PREFIX);
    if (length < 0)
        name[strlen("RegExp")] = '\0';
    else
        memcpy(text + length, "/", 2);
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
