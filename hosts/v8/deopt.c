#include "hosts/v8/deopt.h"

/* These elements follow the list of inlined calls, and then come three for each exit. */
enum {
    EXITS_START = 1,
    EAGER_EXITS,
    LAZY_EXITS,
    FIRST_EXIT
};

enum {
    EXIT_TRANSLATION = 1,
    EXIT_PC,
    EXIT_ELEMENTS
};

#define WEAK_TAG 2

struct stored_inlining {
    uint64_t call;
    int32_t literal; /* negative for the function that was compiled */
    int32_t padding;
};

static uint32_t number_at(const struct v8_heap *heap, struct v8_array array, uint32_t index)
{
    return (uint32_t)v8_smi(v8_element(heap, array, index));
}

static uintptr_t function_in(const struct v8_heap *heap, uintptr_t word)
{
    const struct v8_types *types = &heap->build->types;
    word &= ~(uintptr_t)WEAK_TAG;
    struct v8_object object = swvi_v8_object(heap, word);
    if (object.type == types->shared_wrapper)
        return v8_field(heap, object.address, sizeof(uintptr_t), types->shared);
    return object.type == types->shared ? object.address : swvi_v8_shared_of(heap, word);
}

bool swvi_v8_read_deopt(const struct v8_heap *heap, const struct v8_code *code,
                        struct v8_deopt *deopt)
{
    const struct v8_offsets *at = &heap->build->at;
    struct v8_array data = swvi_v8_words(heap, v8_word(heap, code->object + at->code_data));
    uint32_t eager = number_at(heap, data, at->deopt_inlinings + EAGER_EXITS);
    *deopt = (struct v8_deopt){
        .data = data,
        .literals = swvi_v8_words(heap, v8_element(heap, data, at->deopt_literals)),
        .inlinings = swvi_v8_bytes(heap, v8_element(heap, data, at->deopt_inlinings)),
        .shared = function_in(heap, v8_element(heap, data, at->deopt_shared)),
        .exits_start = number_at(heap, data, at->deopt_inlinings + EXITS_START),
        .eager_exits = eager,
        .exits = eager + number_at(heap, data, at->deopt_inlinings + LAZY_EXITS)};
    deopt->inlinings.length /= sizeof(struct stored_inlining);
    return deopt->shared && deopt->inlinings.data && eager <= deopt->exits &&
           data.length == at->deopt_inlinings + FIRST_EXIT + (uint64_t)deopt->exits * EXIT_ELEMENTS;
}

/* An isolate numbers its compilations. Another would not have its data in the same place. */
void swvi_v8_prove_compilation(const struct v8_heap *heap, const struct v8_code *code)
{
    const struct v8_offsets *at = &heap->build->at;
    uintptr_t data = v8_word(heap, code->object + at->code_data) - 1 + V8_ARRAY_DATA;
    v8_word(heap, data + at->deopt_id * sizeof(uintptr_t));
    v8_word(heap, data + at->deopt_shared * sizeof(uintptr_t));
}

uintptr_t swvi_v8_literal_function(const struct v8_heap *heap, const struct v8_deopt *deopt,
                                   int32_t index)
{
    return function_in(heap, v8_element(heap, deopt->literals, (uint32_t)index));
}

bool swvi_v8_read_inlining(const struct v8_heap *heap, const struct v8_deopt *deopt, int32_t index,
                           struct v8_inlining *inlining)
{
    struct stored_inlining stored;
    if ((uint32_t)index >= deopt->inlinings.length ||
        !v8_read(heap, &stored, deopt->inlinings.data + (size_t)index * sizeof stored,
                 sizeof stored))
        return false;
    inlining->call = v8_unpack_position(stored.call);
    inlining->callee =
        stored.literal < 0 ? deopt->shared : swvi_v8_literal_function(heap, deopt, stored.literal);
    return inlining->callee;
}

static uint32_t number_of_exit(const struct v8_heap *heap, const struct v8_deopt *deopt,
                               uint32_t exit, uint32_t element)
{
    return number_at(heap, deopt->data,
                     heap->build->at.deopt_inlinings + FIRST_EXIT + exit * EXIT_ELEMENTS + element);
}

uint32_t swvi_v8_translation_of(const struct v8_heap *heap, const struct v8_deopt *deopt,
                                int32_t exit)
{
    return number_of_exit(heap, deopt, (uint32_t)exit, EXIT_TRANSLATION);
}

/*
 * A list of calls in the order of their addresses. TurboFan's is its lazy exits. Maglev's exits do
 * not say where their calls are, so its list is the safepoints that follow the instructions. There
 * each field takes as few bytes as the code needs, and some calls have no exit.
 */
struct call_list {
    const struct v8_deopt *deopt;
    uint32_t count;
    uintptr_t safepoints; /* or 0 */
    uint8_t entry_size, offset_size, exit_size;
};

static struct call_list list_safepoints(const struct v8_heap *heap, const struct v8_code *code)
{
    struct {
        uint32_t count, sizes;
    } header;
    const uintptr_t table = code->start + code->size, header_size = 16;
    /* Since V8 13.6 the size of the frame comes first. */
    if (!v8_read(heap, &header, table + (heap->build->version >= 1306 ? 4 : 0), sizeof header) ||
        !(header.sizes & 1))
        return (struct call_list){0};
    unsigned registers = header.sizes >> 1 & 7, offset = header.sizes >> 4 & 7;
    unsigned exit = header.sizes >> 7 & 7;
    if (offset > sizeof(uint32_t) || exit > sizeof(uint32_t) || header.count > code->size)
        return (struct call_list){0};
    return (struct call_list){.count = header.count,
                              .safepoints = table + header_size,
                              .entry_size = (uint8_t)(2 * offset + exit + 1 + registers),
                              .offset_size = (uint8_t)offset,
                              .exit_size = (uint8_t)exit};
}

static struct v8_call call_at(const struct v8_heap *heap, const struct call_list *list,
                              uint32_t index)
{
    if (!list->safepoints) {
        uint32_t exit = list->deopt->eager_exits + index;
        return (struct v8_call){number_of_exit(heap, list->deopt, exit, EXIT_PC), (int32_t)exit};
    }
    uint64_t bits = 0;
    if (!v8_read(heap, &bits, list->safepoints + (size_t)index * list->entry_size,
                 list->offset_size + list->exit_size))
        return (struct v8_call){0, V8_NO_EXIT};
    uint64_t exit = bits >> 8 * list->offset_size;
    return (struct v8_call){(uint32_t)(bits - (exit << 8 * list->offset_size)),
                            exit <= list->deopt->exits ? (int32_t)exit - 1 : V8_NO_EXIT};
}

void swvi_v8_calls_around(const struct v8_heap *heap, const struct v8_code *code,
                          const struct v8_deopt *deopt, uint32_t offset, struct v8_call *before,
                          struct v8_call *after)
{
    struct call_list list = {.count = deopt->exits - deopt->eager_exits};
    if (code->tier == V8_TIER_MAGLEV)
        list = list_safepoints(heap, code);
    list.deopt = deopt;
    uint32_t low = 0;
    for (uint32_t high = list.count; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if (call_at(heap, &list, middle).offset <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    *before = *after = (struct v8_call){0, V8_NO_EXIT};
    for (uint32_t i = low; i && before->exit == V8_NO_EXIT; i--)
        *before = call_at(heap, &list, i - 1);
    for (uint32_t i = low; i < list.count && after->exit == V8_NO_EXIT; i++)
        *after = call_at(heap, &list, i);
    if (before->exit == V8_NO_EXIT)
        before->offset = 0;
    if (after->exit == V8_NO_EXIT)
        after->offset = deopt->exits_start;
}
