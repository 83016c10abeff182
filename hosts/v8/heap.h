/*
 * Reading V8's heap. Signal-safe.
 *
 * A word is a small integer (a Smi) in its upper half, or the address of an object plus a tag of 1.
 * An object begins with its map, which holds its type. The collector's threads go on moving objects
 * while a handler runs, and leave the new address, untagged, in place of the old copy's map. The
 * rest of the old copy stays as it was until nothing refers to it.
 */
#ifndef SWV_HOSTS_V8_HEAP_H
#define SWV_HOSTS_V8_HEAP_H

#include "hosts/v8/build.h"

/* What is the same in every release. Calibration checks these. */
#define V8_MAP_TYPE 12
#define V8_ARRAY_LENGTH 8
#define V8_ARRAY_DATA 16
#define V8_SCRIPT_SOURCE 8
#define V8_SCRIPT_NAME 16
#define V8_SCRIPT_LINE_OFFSET 24
#define V8_SCRIPT_ID 64
#define V8_CODE_KIND_MASK 15
#define V8_STRING_LENGTH 12
#define V8_STRING_FIRST 16 /* its characters, or the first field that leads to them */
#define V8_STRING_SECOND 24

/* The parts of a string's type. */
enum {
    V8_STRING_SEQUENTIAL = 0,
    V8_STRING_CONS = 1,
    V8_STRING_EXTERNAL = 2,
    V8_STRING_SLICED = 3,
    V8_STRING_THIN = 5,
    V8_STRING_FORM_MASK = 7,
    V8_STRING_ONE_BYTE = 8,
    V8_STRING_UNCACHED = 16, /* external, and only its owner knows where the characters are */
    V8_FIRST_NON_STRING = 128
};

struct v8_heap {
    swv_walk *walk;
    const struct v8_build *build;
};

struct v8_object {
    uintptr_t address; /* untagged, and of the newest copy; 0 if there is no such object */
    uint16_t type;     /* then V8_NO_TYPE - 1, which is no build's type */
};

static inline bool v8_is_smi(uintptr_t word)
{
    return (uint32_t)word == 0;
}

static inline int32_t v8_smi(uintptr_t word)
{
    return (int32_t)(word >> 32);
}

/* Whether the word could refer to an object. */
static inline bool v8_is_pointer(uintptr_t word)
{
    return (word & 0xffff800000000007U) == 1 && word >> 16;
}

/* Any address may be stale, and the collector's threads unmap pages, so every read is wild. */
static inline bool v8_read(const struct v8_heap *heap, void *to, uintptr_t from, size_t length)
{
    return swv_walk_read_wild(heap->walk, to, from, length);
}

/* One that is neither a Smi nor a pointer if it cannot be read. */
static inline uintptr_t v8_word(const struct v8_heap *heap, uintptr_t from)
{
    uintptr_t word;
    return v8_read(heap, &word, from, sizeof word) ? word : 2;
}

/* The object that a word refers to, which may be any word. */
struct v8_object swvi_v8_object(const struct v8_heap *heap, uintptr_t word);

/* Its address if it has this type, else 0. */
static inline uintptr_t v8_as(const struct v8_heap *heap, uintptr_t word, uint16_t type)
{
    struct v8_object object = swvi_v8_object(heap, word);
    return object.type == type ? object.address : 0;
}

/* The same for the word in a field. `object` may be 0, so that calls can be chained. */
static inline uintptr_t v8_field(const struct v8_heap *heap, uintptr_t object, size_t offset,
                                 uint16_t type)
{
    return object ? v8_as(heap, v8_word(heap, object + offset), type) : 0;
}

/* The SharedFunctionInfo of the JSFunction that a word refers to, or 0. */
uintptr_t swvi_v8_shared_of(const struct v8_heap *heap, uintptr_t function);

/* The elements of an array. They are at 0 if there is no such array. */
struct v8_array {
    uintptr_t data;
    uint32_t length;
};

/* For any of the arrays of words, and of bytes, in struct v8_types. */
struct v8_array swvi_v8_words(const struct v8_heap *heap, uintptr_t word);
struct v8_array swvi_v8_bytes(const struct v8_heap *heap, uintptr_t word);

/* As v8_word. */
static inline uintptr_t v8_element(const struct v8_heap *heap, struct v8_array array,
                                   uint32_t index)
{
    return index < array.length ? v8_word(heap, array.data + index * sizeof(uintptr_t)) : 2;
}

#endif
