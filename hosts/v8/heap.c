#include "hosts/v8/heap.h"

#include "base/util.h"

/* Classes and the built-in constructors are functions too, with the types that follow. */
#define FUNCTION_TYPES 17

static const struct v8_object nothing = {0, V8_NO_TYPE - 1};

struct v8_object swvi_v8_object(const struct v8_heap *heap, uintptr_t word)
{
    if (!v8_is_pointer(word))
        return nothing;
    struct v8_object object = {.address = word - 1};
    uintptr_t map = v8_word(heap, object.address);
    if (UNLIKELY(v8_is_pointer(map + 1))) {
        object.address = map;
        map = v8_word(heap, object.address);
    }
    /* A map may have moved too, but its old copy has the same type. */
    return v8_is_pointer(map) &&
                   v8_read(heap, &object.type, map - 1 + V8_MAP_TYPE, sizeof object.type)
               ? object
               : nothing;
}

uintptr_t swvi_v8_shared_of(const struct v8_heap *heap, uintptr_t function)
{
    const struct v8_build *build = heap->build;
    struct v8_object object = swvi_v8_object(heap, function);
    if ((unsigned)(object.type - build->types.function) >= FUNCTION_TYPES)
        return 0;
    return v8_field(heap, object.address, build->at.function_shared, build->types.shared);
}

static struct v8_array elements_of(const struct v8_heap *heap, uintptr_t array)
{
    uintptr_t length = v8_word(heap, array + V8_ARRAY_LENGTH);
    if (!v8_is_smi(length) || v8_smi(length) < 0)
        return (struct v8_array){0};
    return (struct v8_array){array + V8_ARRAY_DATA, (uint32_t)v8_smi(length)};
}

struct v8_array swvi_v8_words(const struct v8_heap *heap, uintptr_t word)
{
    const struct v8_types *types = &heap->build->types;
    struct v8_object object = swvi_v8_object(heap, word);
    return object.type == types->fixed_array || object.type == types->weak_array ||
                   object.type == types->protected_array || object.type == types->trusted_array ||
                   object.type == types->trusted_weak_array
               ? elements_of(heap, object.address)
               : (struct v8_array){0};
}

struct v8_array swvi_v8_bytes(const struct v8_heap *heap, uintptr_t word)
{
    const struct v8_types *types = &heap->build->types;
    struct v8_object object = swvi_v8_object(heap, word);
    return object.type == types->byte_array || object.type == types->trusted_byte_array
               ? elements_of(heap, object.address)
               : (struct v8_array){0};
}
