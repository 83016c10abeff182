#include "hosts/v8/place.h"

#include <string.h>

#include "base/util.h"
#include "hosts/v8/wasm.h"

/* Generated code keeps the address of its isolate in r13, plus this. */
#define ROOT_BIAS 128
#define MAX_CODE_RANGE ((uintptr_t)1 << 32)
#define PAGE 4096
#define ENTRY_BYTES 64

static bool could_be_address(uintptr_t word)
{
    return word >> 16 && !(word & 0xffff800000000007U);
}

/* The address may be any number. An isolate is known by its leading to the builtins. */
static bool take_isolate(struct v8_scene *scene, uintptr_t address)
{
    const struct v8_machine *machine = scene->machine;
    const struct v8_heap *heap = &scene->heap;
    uintptr_t region[2];
    if (!could_be_address(address))
        return false;
    if (address == scene->isolate.address)
        return true;
    uintptr_t blob = v8_word(heap, address + machine->isolate_blob);
    if (!could_be_address(blob) || blob % 32 != (scene->bias + machine->blob) % 32)
        return false;
    uintptr_t range = v8_word(heap, address + machine->isolate_code_range);
    if (!could_be_address(range) ||
        !v8_read(heap, region, range + machine->code_range_region, sizeof region) ||
        (region[0] | region[1]) % PAGE || region[1] > MAX_CODE_RANGE ||
        (blob != scene->bias + machine->blob && blob - region[0] >= region[1]))
        return false;
    scene->isolate = (struct v8_isolate){address, region[0], region[1], blob};
    return true;
}

bool swvi_v8_find_isolate(struct v8_scene *scene, int index)
{
    uintptr_t root;
    return swv_walk_reg(scene->heap.walk, index, SWV_REG_R13, &root) &&
           take_isolate(scene, root - ROOT_BIAS);
}

/* Every builtin is followed by padding, so a return address is always within its own. */
static struct v8_place place_in_blob(const struct v8_machine *machine, uintptr_t offset)
{
    unsigned builtin = swvi_v8_builtin_at(machine, (uint32_t)offset);
    return (struct v8_place){V8_IN_BLOB, machine->builtins[builtin].role, builtin,
                             (uint32_t)offset};
}

static struct v8_place place_in_isolate(const struct v8_scene *scene, uintptr_t address)
{
    const struct v8_machine *machine = scene->machine;
    const struct v8_isolate *isolate = &scene->isolate;
    if (address - (scene->bias + machine->blob) <= machine->blob_size)
        return place_in_blob(machine, address - (scene->bias + machine->blob));
    if (address - isolate->code_start >= isolate->code_size)
        return (struct v8_place){.region = V8_ELSEWHERE};
    return address - isolate->blob <= machine->blob_size
               ? place_in_blob(machine, address - isolate->blob)
               : (struct v8_place){.region = V8_IN_HEAP};
}

struct v8_place swvi_v8_place_of(const struct v8_scene *scene, uintptr_t address)
{
    struct v8_place place = place_in_isolate(scene, address);
    if (!place.region && swvi_v8_wasm_module(scene, address))
        place.region = V8_IN_WASM;
    return place;
}

/* A regular expression that C++ calls has no r13, but has the isolate as an argument. */
static NOINLINE struct v8_place place_by_argument(struct v8_scene *scene, int index,
                                                  const swv_frame *frame)
{
    uintptr_t fp = 0;
    swv_walk_reg(scene->heap.walk, index, SWV_REG_FP, &fp);
    const uintptr_t records[] = {fp, frame->sp, frame->sp - sizeof fp};
    for (size_t i = 0; i < ARRAY_LENGTH(records); i++)
        if (could_be_address(records[i]) &&
            take_isolate(scene, v8_word(&scene->heap, records[i] + V8_FP_REGEXP_ISOLATE)) &&
            place_in_isolate(scene, frame->pc).region)
            break;
    return place_in_isolate(scene, frame->pc);
}

/*
 * An entry has its caller's r13 at both of its ends. In the second mapping it is then known by its
 * place in the page, and by its instructions.
 */
static NOINLINE struct v8_place place_in_entry(const struct v8_scene *scene, uintptr_t pc)
{
    const struct v8_machine *machine = scene->machine;
    uint8_t original[ENTRY_BYTES], copy[ENTRY_BYTES];
    for (uint32_t builtin = machine->first_entry;
         builtin + 1 < machine->builtin_count && machine->builtins[builtin].role == V8_ENTRY;
         builtin++) {
        uint32_t offset = machine->builtin_offsets[builtin];
        uintptr_t start = scene->bias + machine->blob + offset, within = (pc - start) % PAGE;
        if (within < machine->builtin_offsets[builtin + 1] - offset &&
            v8_read(&scene->heap, original, start, sizeof original) &&
            v8_read(&scene->heap, copy, pc - within, sizeof copy) &&
            memcmp(original, copy, sizeof copy) == 0)
            return place_in_blob(machine, offset + within);
    }
    return (struct v8_place){.region = V8_ELSEWHERE};
}

/*
 * From V8 13 on, the wrappers through which WebAssembly calls JavaScript are in memory that no
 * module lists. They are known by their caller, and have the isolate at hand. One that is called on
 * a stack of WebAssembly's own leaves its record there, and moves sp to the thread's stack.
 */
static NOINLINE bool is_wasm_wrapper(const struct v8_scene *scene, int index,
                                     const swv_frame *frame)
{
    const struct v8_heap *heap = &scene->heap;
    uintptr_t fp;
    if (!swv_walk_reg(heap->walk, index, SWV_REG_FP, &fp) || !could_be_address(fp))
        return false;
    if (fp != frame->sp && !v8_is_frame_marker(v8_word(heap, fp + V8_FP_CONTEXT)))
        return false;
    return swvi_v8_wasm_module(scene, v8_word(heap, fp + sizeof fp)) ||
           (frame->flags & SWV_FRAME_INTERRUPTED &&
            (swvi_v8_wasm_module(scene, v8_word(heap, frame->sp)) ||
             swvi_v8_wasm_module(scene, v8_word(heap, frame->sp + sizeof fp))));
}

struct v8_place swvi_v8_place_of_frame(struct v8_scene *scene, int index)
{
    const swv_frame *frame = swv_walk_frame(scene->heap.walk, index);
    struct v8_place place = place_in_isolate(scene, frame->pc);
    if (place.region || frame->module)
        return place;
    bool has_isolate = swvi_v8_find_isolate(scene, index);
    place = swvi_v8_place_of(scene, frame->pc);
    if (!place.region && has_isolate && is_wasm_wrapper(scene, index, frame))
        place.region = V8_IN_WASM;
    if (!place.region)
        place = place_by_argument(scene, index, frame);
    return place.region ? place : place_in_entry(scene, frame->pc);
}
