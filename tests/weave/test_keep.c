/* Hashing, comparing and packing stacks. */
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <stackweave/stackweave.h>

#include "tests/support/test.h"
#include "weave/builder.h"

#define DEPTH 200

struct held {
    const swv_stack *stack;
    char buffer[SWV_CAPTURE_BYTES(DEPTH)];
};

static struct held held[2];

static void assert_same(const swv_stack *a, const swv_stack *b)
{
    assert_true(swv_stack_equal(a, b) && swv_stack_equal(b, a));
    assert_int_equal(swv_stack_hash(a), swv_stack_hash(b));
}

static void assert_different(const swv_stack *a, const swv_stack *b)
{
    assert_false(swv_stack_equal(a, b) || swv_stack_equal(b, a));
    assert_int_not_equal(swv_stack_hash(a), swv_stack_hash(b));
}

/* The texts are in this frame, so no two threads report them from one address. */
static int report_script(swv_walk *walk, void *user)
{
    (void)user;
    char name[] = "work", source[] = "job.toy";
    return swv_walk_emit(
        walk, 0, &(swv_vm_frame){.size = sizeof(swv_vm_frame), name, .source = source, .line = 7});
}

static REAL_FRAME void capture(struct held *into, uint32_t flags)
{
    swv_capture_options options = {.size = sizeof options, .flags = flags, .walk = report_script};
    size_t offset = into == held ? 0 : 13;
    swv_capture(NULL, &options, into->buffer + offset, sizeof into->buffer - offset, &into->stack);
}

static REAL_FRAME void *capture_under_padding(void *into)
{
    volatile char *padding = __builtin_alloca(into == held ? 16 : 9000);
    *padding = 0;
    capture(into, into == held ? 0 : SWV_CAPTURE_UNCACHED);
    return NULL;
}

static void the_buffer_and_the_depth_of_addresses_do_not_count(void **state)
{
    (void)state;
    for (volatile int i = 0; i < 2; i++) {
        memset(&held[i], 0x11 * (i + 1), sizeof held[i]);
        capture_under_padding(&held[i]);
    }
    assert_int_not_equal(swv_stack_next(held[0].stack, NULL)->sp,
                         swv_stack_next(held[1].stack, NULL)->sp);
    assert_same(held[0].stack, held[1].stack);
}

static void the_thread_does_not_count(void **state)
{
    (void)state;
    pthread_t threads[2];
    memset(held, 0, sizeof held);
    for (int i = 0; i < 2; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, capture_under_padding, &held[i]), 0);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(held[0].stack->end, SWV_END_ROOT);
    assert_same(held[0].stack, held[1].stack);
}

static REAL_FRAME void two_calls_from_one_function_differ(void **state)
{
    (void)state;
    capture(&held[0], 0), capture(&held[1], 0);
    assert_int_equal(held[0].stack->frame_count, held[1].stack->frame_count);
    assert_different(held[0].stack, held[1].stack);
}

/* Made-up stacks, so that each field can be changed alone. */

struct model {
    swv_stack fields;
    swv_frame frames[DEPTH];
};

static const swv_stack *build(const struct model *model, struct held *into)
{
    struct swvi_builder builder;
    swvi_builder_begin(&builder, into->buffer, sizeof into->buffer);
    for (uint32_t i = 0; i < model->fields.frame_count; i++) {
        swv_frame frame = model->frames[i];
        frame.name = swvi_builder_text(&builder, frame.name);
        frame.source = swvi_builder_text(&builder, frame.source);
        frame.vm = swvi_builder_text(&builder, frame.vm);
        swvi_builder_add(&builder, &frame);
    }
    assert_true(swvi_builder_end(&builder, model->fields, &into->stack) > 0);
    return into->stack;
}

static const swv_module library = {.id = 5, .path = "a.so"}, successor = {.id = 7, .path = "a.so"};

static const struct model sample = {
    {.frame_count = 3, .end = SWV_END_ROOT},
    {{.pc = 0x1010, .name = "f", .source = "s", .vm = "v", .line = 2, .kind = SWV_KIND_INTERPRETED},
     {.pc = 0x1010, .module = &library, .flags = SWV_FRAME_PHYSICAL},
     {.pc = 0x1020, .module = &library, .flags = SWV_FRAME_PHYSICAL}}};

#define AFTER(change, check)                                      \
    do {                                                          \
        struct model model = sample;                              \
        model.change;                                             \
        check(build(&sample, &held[0]), build(&model, &held[1])); \
    } while (0)

static void what_the_header_lists_counts(void **state)
{
    (void)state;
    AFTER(fields.end = SWV_END_DEPTH, assert_different);
    AFTER(fields.flags = SWV_STACK_VM_LOST, assert_different);
    AFTER(fields.skipped = 1, assert_different);
    AFTER(fields.frame_count = 2, assert_different);
    AFTER(frames[0].function_start = 1, assert_different);
    AFTER(frames[1].pc++, assert_different);
    AFTER(frames[2].module = &successor, assert_different);
    AFTER(frames[2].module = NULL, assert_different);
    AFTER(frames[0].name = NULL, assert_different);
    AFTER(frames[1].pc = 0x1020; model.frames[2].pc = 0x1010, assert_different);
    AFTER(frames[0].name = "s"; model.frames[0].source = "f", assert_different);
    for (int i = 0; i < 2; i++) {
        AFTER(frames[i].kind = SWV_KIND_JIT, assert_different);
        AFTER(frames[i].tier = 1, assert_different);
        AFTER(frames[i].flags |= SWV_FRAME_APPROXIMATE, assert_different);
        AFTER(frames[i].name = "", assert_different);
        AFTER(frames[i].source = "t", assert_different);
        AFTER(frames[i].vm = "w", assert_different);
        AFTER(frames[i].line++, assert_different);
        AFTER(frames[i].line_end++, assert_different);
        AFTER(frames[i].first_line++, assert_different);
        AFTER(frames[i].definition = UINT64_C(1) << 63, assert_different);
    }
}

static void nothing_else_counts(void **state)
{
    (void)state;
    AFTER(fields.activity = SWV_ACTIVITY_GC, assert_same);
    AFTER(frames[0].pc++, assert_same);
    AFTER(frames[1].function_start++, assert_same);
    for (int i = 0; i < 2; i++) {
        AFTER(frames[i].sp++, assert_same);
        AFTER(frames[i].cfa++, assert_same);
        AFTER(frames[i].trust++, assert_same);
        AFTER(frames[i].instance++, assert_same);
        AFTER(frames[i].evidence.bits[1]++, assert_same);
    }
    assert_same(NULL, NULL);
    assert_different(NULL, held[0].stack);
}

/* A table may index by any bits. Each should be set in half of the hashes, give or take 6 sigma. */
static void near_stacks_spread_over_every_bit(void **state)
{
    (void)state;
    static struct model model;
    int counts[64] = {0};
    model = sample;
    for (int i = 0; i < 4096; i++) {
        model.frames[2].pc = 0x1000 + 16 * (uintptr_t)(i % 64);
        model.frames[0].line = i / 64;
        uint64_t hash = swv_stack_hash(build(&model, &held[0]));
        for (int bit = 0; bit < 64; bit++)
            counts[bit] += (int)(hash >> bit & 1);
    }
    for (int bit = 0; bit < 64; bit++)
        assert_in_range(counts[bit], 2048 - 192, 2048 + 192);
}

static void assert_same_text(const char *a, const char *b)
{
    assert_int_equal(!a, !b);
    if (a && b)
        assert_string_equal(a, b);
}

static void assert_same_module(const swv_module *a, const swv_module *b)
{
    assert_int_equal(!a, !b);
    if (!a || !b)
        return;
    assert_memory_equal(a, b, offsetof(swv_module, path));
    assert_string_equal(a->path, b->path);
    assert_int_equal(a->build_id_size, b->build_id_size);
    if (a->build_id_size)
        assert_memory_equal(a->build_id, b->build_id, a->build_id_size);
}

static void assert_identical(const swv_stack *a, const swv_stack *b)
{
    const swv_frame *x = NULL, *y = NULL;
    assert_memory_equal(a, b, offsetof(swv_stack, activity) + 1);
    for (uint32_t i = 0; i < a->frame_count; i++) {
        x = swv_stack_next(a, x), y = swv_stack_next(b, y);
        assert_memory_equal(x, y, offsetof(swv_frame, module));
        assert_memory_equal(&x->line, &y->line, sizeof *x - offsetof(swv_frame, line));
        assert_same_module(x->module, y->module);
        assert_same_text(x->name, y->name);
        assert_same_text(x->source, y->source);
        assert_same_text(x->vm, y->vm);
    }
    assert_null(swv_stack_next(b, y));
    assert_same(a, b);
}

/* Exact sizes at odd addresses, and nothing left of each step's input when the result is read. */
static void assert_survives_packing(const swv_stack *stack)
{
    int size = swv_stack_pack(stack, NULL, 0);
    assert_true(size > 0);
    char *first = malloc((size_t)size), *moved = malloc((size_t)size + 3);
    assert_int_equal(swv_stack_pack(stack, first, (size_t)size), size);
    memcpy(moved + 3, first, (size_t)size);
    explicit_bzero(first, (size_t)size);
    int needed = swv_stack_unpack(moved + 3, (size_t)size, NULL, 0, NULL);
    assert_true(needed > 0);
    char *buffer = malloc((size_t)needed + 1);
    const swv_stack *copy = NULL;
    assert_int_equal(swv_stack_unpack(moved + 3, (size_t)size, buffer + 1, (size_t)needed, &copy),
                     needed);
    explicit_bzero(moved, (size_t)size + 3);
    assert_identical(stack, copy);
    free(first), free(moved), free(buffer);
}

static REAL_FRAME void descend(int depth)
{
    if (depth)
        descend(depth - 1);
    else
        capture(&held[0], 0);
}

static void a_captured_stack_survives_packing_and_is_small(void **state)
{
    (void)state;
    descend(1);
    int shallow = swv_stack_pack(held[0].stack, NULL, 0);
    descend(101);
    assert_survives_packing(held[0].stack);
    assert_in_range(swv_stack_pack(held[0].stack, NULL, 0) - shallow, 100, 100 * sizeof(void *));
}

static uint64_t any_number(uint64_t *seed)
{
    uint64_t choice = next_random(seed);
    return choice % 3 ? next_random(seed) >> (choice >> 8) % 64 : -(choice >> 8 & 1);
}

/* There are more texts and modules than the packed form remembers. */
static const swv_stack *any_stack(uint64_t seed, uint32_t count)
{
    static char texts[50][8];
    static swv_module modules[50];
    static struct model model;
    for (size_t i = 0; i < 50; i++) {
        snprintf(texts[i], sizeof texts[i], "%.0zu", i); /* the first is empty */
        modules[i] = (swv_module){next_random(&seed),
                                  any_number(&seed),
                                  any_number(&seed),
                                  any_number(&seed),
                                  texts[i],
                                  (const uint8_t *)texts,
                                  i};
    }
    model.fields = (swv_stack){count, (uint32_t)any_number(&seed), (uint32_t)any_number(&seed),
                               SWV_END_CYCLE, SWV_ACTIVITY_COMPILER};
    for (swv_frame *frame = model.frames; frame < model.frames + count; frame++) {
        uint64_t words[sizeof *frame / sizeof(uint64_t)];
        for (size_t i = 0; i < ARRAY_LENGTH(words); i++)
            words[i] = any_number(&seed);
        memcpy(frame, words, sizeof *frame);
        frame->module = frame->module ? &modules[next_random(&seed) % 50] : NULL;
        frame->name = frame->name ? texts[next_random(&seed) % 50] : NULL;
        frame->source = frame->source ? texts[next_random(&seed) % 50] : NULL;
        frame->vm = frame->vm ? texts[next_random(&seed) % 2] : NULL;
        frame->kind %= SWV_KIND_JIT + 1;
        frame->trust %= SWV_TRUST_VM + 1;
        frame->reserved = 0;
    }
    return build(&model, &held[0]);
}

static void every_field_survives_packing(void **state)
{
    (void)state;
    for (uint32_t count = 0; count <= DEPTH; count += 10)
        assert_survives_packing(any_stack((uint64_t)count << 32, count));
}

/* The last `size` bytes before a page that cannot be touched. */
static char *before_guard(int area, size_t size)
{
    const size_t room = 1 << 16;
    static char *ends[2];
    if (!ends[area]) {
        char *pages =
            mmap(NULL, 2 * room, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        assert_int_equal(mprotect(ends[area] = pages + room, room, PROT_NONE), 0);
    }
    return ends[area] - size;
}

static void too_little_room_is_refused_and_not_overrun(void **state)
{
    (void)state;
    const swv_stack *stack = any_stack(1, 4), *copy = NULL;
    char packed[4096];
    size_t size = (size_t)swv_stack_pack(stack, packed, sizeof packed);
    size_t needed = (size_t)swv_stack_unpack(packed, sizeof packed, NULL, 0, NULL);
    for (size_t room = 1; room < size; room++)
        assert_int_equal(swv_stack_pack(stack, before_guard(0, room), room), -ENOBUFS);
    for (size_t room = 1; room < needed; room++)
        assert_int_equal(swv_stack_unpack(packed, size, before_guard(0, room), room, &copy),
                         -ENOBUFS);
    assert_null(copy);
    assert_int_equal(swv_stack_pack(NULL, packed, size), -EINVAL);
    assert_int_equal(swv_stack_pack(stack, NULL, size), -EINVAL);
    assert_int_equal(swv_stack_unpack(NULL, size, NULL, 0, NULL), -EINVAL);
    assert_int_equal(swv_stack_unpack(packed, size, NULL, needed, &copy), -EINVAL);
    assert_int_equal(swv_stack_unpack(packed, size, held[1].buffer, needed, NULL), -EINVAL);
}

static void a_damaged_copy_is_refused_or_safe_to_read(void **state)
{
    (void)state;
    char packed[4096], *buffer = before_guard(1, 8192);
    const swv_stack *copy = NULL;
    size_t size = (size_t)swv_stack_pack(any_stack(2, 6), packed, sizeof packed);
    for (size_t cut = 0; cut < size; cut++)
        assert_int_equal(
            swv_stack_unpack(memcpy(before_guard(0, cut), packed, cut), cut, buffer, 8192, &copy),
            -EBADMSG);
    for (size_t bit = 0; bit < 8 * size; bit++) {
        uint8_t *damaged = memcpy(before_guard(0, size), packed, size);
        damaged[bit / 8] ^= (uint8_t)(1 << bit % 8);
        int result = swv_stack_unpack(damaged, size, buffer, 8192, &copy);
        if (result > 0 && bit >= 8)
            assert_true(swv_stack_hash(copy) && swv_stack_pack(copy, NULL, 0) > 0);
        else
            assert_int_equal(result, -EBADMSG);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_buffer_and_the_depth_of_addresses_do_not_count),
        cmocka_unit_test(the_thread_does_not_count),
        cmocka_unit_test(two_calls_from_one_function_differ),
        cmocka_unit_test(what_the_header_lists_counts),
        cmocka_unit_test(nothing_else_counts),
        cmocka_unit_test(near_stacks_spread_over_every_bit),
        cmocka_unit_test(a_captured_stack_survives_packing_and_is_small),
        cmocka_unit_test(every_field_survives_packing),
        cmocka_unit_test(too_little_room_is_refused_and_not_overrun),
        cmocka_unit_test(a_damaged_copy_is_refused_or_safe_to_read)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
