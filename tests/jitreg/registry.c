/* The registry as a set of ranges: its errors, its memory, and a model to hold it against. */
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "cfi/write.h"
#include "tests/jitreg/generated.h"
#include "tests/jitreg/heap.h"
#include "tests/jitreg/ranges.h"
#include "tests/support/test.h"

static void assert_refused(const swv_code_desc *desc, int error)
{
    swv_code *code = NULL;
    long blocks = heap_blocks;
    assert_int_equal(swv_code_register(desc, &code), error);
    assert_null(code);
    assert_int_equal(heap_blocks, blocks);
    assert_int_equal(find_range(0), ABSENT);
}

#define REFUSED(error, ...)                                                   \
    do {                                                                      \
        swv_code_desc desc = describe((const void *)NOWHERE, 100, "refused"); \
        __VA_ARGS__;                                                          \
        assert_refused(&desc, error);                                         \
    } while (0)

static void each_mistake_has_its_own_error(void **state)
{
    (void)state;
    const swv_layout_row rows[] = {{.code_offset = 8, .cfa_reg = SWV_REG_SP},
                                   {.code_offset = 4, .cfa_reg = SWV_REG_SP},
                                   {.code_offset = 100, .cfa_reg = SWV_REG_SP},
                                   {.cfa_reg = 999},
                                   {.cfa_reg = SWV_REG_SP, .flags = 1U << 30}};
    const swv_code_line lines[] = {{.code_offset = 4}, {.code_offset = 4}, {.inlined = 1}};
    const swv_code_inline own_caller = {.caller = 1};
    const uint32_t returns[] = {40, 20};
    swv_code *neighbour;
    assert_int_equal(add_range(99, 10, &neighbour), 0);
    REFUSED(-EEXIST, desc.tier = 1);
    assert_int_equal(swv_code_unregister(neighbour), 0);

    assert_refused(NULL, -EINVAL);
    REFUSED(-EINVAL, desc.length = 0);
    REFUSED(-EINVAL, desc.size = 0);
    REFUSED(-EINVAL, desc.start = (const void *)(UINTPTR_MAX - 50));
    REFUSED(-EINVAL, desc.row_count = 1);
    REFUSED(-EINVAL, desc.rows = rows + 3, desc.row_count = 1);
    REFUSED(-EINVAL, desc.rows = rows, desc.row_count = 1, desc.shape = SWV_SHAPE_LEAF);
    REFUSED(-EINVAL, desc.shape = SWV_SHAPE_FIXED, desc.body_offset = 4);
    REFUSED(-EINVAL, desc.publish = SWV_PUBLISH_LIBGCC);
    REFUSED(-EILSEQ, desc.rows = rows, desc.row_count = 2);
    REFUSED(-EILSEQ, desc.lines = lines, desc.line_count = 2);
    REFUSED(-EILSEQ, desc.shape = SWV_SHAPE_FRAME_POINTER, desc.body_offset = 8,
            desc.returns = returns, desc.return_count = 2);
    REFUSED(-ERANGE, desc.rows = rows + 1, desc.row_count = 2);
    REFUSED(-ERANGE, desc.lines = lines + 2, desc.line_count = 1);
    REFUSED(-ERANGE, desc.inlined = &own_caller, desc.inlined_count = 1);
    REFUSED(-ERANGE, desc.tier = 256);
    REFUSED(-EBADMSG, desc.eh_frame = "not unwind data", desc.eh_frame_size = 15);
    REFUSED(-EBADMSG, desc.eh_frame = "\0\0\0", desc.eh_frame_size = 4);
    REFUSED(-EOPNOTSUPP, desc.publish = 1U << 20);
    REFUSED(-EOPNOTSUPP, desc.publish = 1U << 20);
    REFUSED(-EOPNOTSUPP, desc.shape = 99);
    REFUSED(-EOPNOTSUPP, desc.rows = rows + 4, desc.row_count = 1);

    struct {
        swv_code_desc desc;
        uint64_t future;
    } newer = {describe((const void *)NOWHERE, 100, "newer"), 1};
    newer.desc.size = sizeof newer;
    assert_refused(&newer.desc, -E2BIG);
    assert_int_equal(swv_code_unregister(NULL), 0);
}

/* Every prefix of a section, and every change of one byte, is refused or gives some rule. */
static void damaged_eh_frame_is_safe(void **state)
{
    (void)state;
    const swv_layout_row rows[] = {
        {.cfa_reg = SWV_REG_SP, .cfa_offset = 8},
        {4, SWV_REG_FP, 16, 8, SWV_ROW_CFA_LOADED, {{.reg = SWV_REG_FP, .offset = -16}}, {0}}};
    uint8_t whole[256];
    struct swvi_byte_sink out = {.data = whole};
    swvi_eh_write_rows(&out, NOWHERE, 100, rows, 2);
    swv_code_desc desc = describe((const void *)NOWHERE, 100, "damaged");
    desc.eh_frame = whole;
    for (desc.eh_frame_size = 1; desc.eh_frame_size < out.size; desc.eh_frame_size++)
        assert_refused(&desc, -EBADMSG);

    int accepted = 0;
    desc.publish = SWV_PUBLISH_GDB;
    for (size_t change = 0; change < out.size * 256; change += EMULATED ? 16 : 1) {
        swv_code *code;
        whole[change / 256] ^= (uint8_t)change;
        int error = swv_code_register(&desc, &code);
        whole[change / 256] ^= (uint8_t)change;
        assert_true(error == 0 || error == -EBADMSG);
        if (!error) {
            accepted++;
            assert_int_not_equal(find_range(50), ABSENT);
            assert_int_equal(swv_code_unregister(code), 0);
        }
    }
    assert_in_range(accepted, out.size, out.size * 255);
}

static void every_allocation_may_fail(void **state)
{
    (void)state;
    enum {
        COUNT = 1200 /* enough for a tree of three levels */
    };
    static swv_code *codes[COUNT];
    long blocks = heap_blocks, most = 0;
    for (uintptr_t i = 0; i < COUNT; i++) {
        swv_code_desc desc = describe_call_stub((const void *)(NOWHERE + 32 * i), "allocated");
        desc.publish = SWV_PUBLISH_GDB;
        for (long allowance = 0;; allowance++) {
            long before = heap_blocks;
            heap_allowance = allowance;
            int error = swv_code_register(&desc, &codes[i]);
            heap_allowance = -1;
            most = allowance > most ? allowance : most;
            if (!error)
                break;
            assert_int_equal(error, -ENOMEM);
            assert_int_equal(heap_blocks, before);
            assert_int_equal(find_range(32 * i), ABSENT);
        }
    }
    assert_true(most >= 10); /* five blocks, two splits and a new root */
    for (uintptr_t i = 0; i < COUNT; i++) {
        assert_int_not_equal(find_range(32 * i), ABSENT);
        assert_int_equal(swv_code_unregister(codes[i]), 0);
    }
    assert_int_equal(heap_blocks, blocks);
}

static void failed_jitdump_allocation_changes_nothing(void **state)
{
    (void)state;
    swv_code_desc desc = describe(call_stub, sizeof call_stub, "dumped");
    desc.publish = SWV_PUBLISH_JITDUMP;
    setenv("JITDUMPDIR", "absent", 1);
    int error = -ENOMEM;
    for (long allowance = 0, blocks = heap_blocks; error == -ENOMEM; allowance++) {
        heap_allowance = allowance;
        error = swv_code_register(&desc, NULL);
        heap_allowance = -1;
        assert_int_equal(heap_blocks, blocks);
        assert_null(swvi_code_find((uintptr_t)call_stub));
    }
    assert_int_equal(error, -ENOENT);
}

#define SPACE (EMULATED ? 4000 : 40000)

static struct {
    long owner[SPACE]; /* the start of the range that holds each byte */
    swv_code *codes[SPACE];
} model;

static void model_add(uintptr_t start, size_t length)
{
    bool overlaps = false, short_of_memory = heap_allowance >= 0;
    for (size_t i = start; i < start + length; i++)
        overlaps |= model.owner[i] != ABSENT;
    swv_code *code;
    int error = add_range(start, length, &code);
    if (error == -ENOMEM && short_of_memory)
        return;
    assert_int_equal(error, overlaps ? -EEXIST : 0);
    for (size_t i = start; !error && i < start + length; i++) {
        model.owner[i] = (long)start;
        model.codes[i] = code;
    }
}

static void model_remove(size_t at)
{
    long start = model.owner[at];
    if (start == ABSENT)
        return;
    assert_int_equal(swv_code_unregister(model.codes[at]), 0);
    for (long i = start; i < SPACE && model.owner[i] == start; i++)
        model.owner[i] = ABSENT;
}

/* Rounds fill and empty the space in turn. In the later ones, memory often runs out. */
static void agrees_with_a_model(void **state)
{
    (void)state;
    uint64_t seed = 4;
    for (size_t i = 0; i < SPACE; i++)
        model.owner[i] = ABSENT;
    for (int round = 0; round < 8; round++) {
        for (int step = 0; step < SPACE / 4 * 3; step++) {
            size_t at = next_random(&seed) % (SPACE - 200);
            if (round >= 4 && next_random(&seed) % 2)
                heap_allowance = (long)(next_random(&seed) % 3);
            if (next_random(&seed) % 16 < (round % 2 ? 1 : 14))
                model_add(at, 1 + next_random(&seed) % (step % 8 ? 8 : 200));
            else
                model_remove(at);
            heap_allowance = -1;
            assert_int_equal(find_range(at), model.owner[at]);
        }
        for (size_t i = 0; i < SPACE; i++)
            assert_int_equal(find_range(i), model.owner[i]);
    }
    for (size_t i = 0; i < SPACE; i++)
        model_remove(i);
}

static void memory_stays_flat_under_churn(void **state)
{
    (void)state;
    enum {
        LIVE = 500
    };
    static swv_code *codes[LIVE];
    long blocks = heap_blocks;
    for (uintptr_t i = 0; i < (EMULATED ? 5000 : 100000); i++) {
        if (i >= LIVE)
            assert_int_equal(swv_code_unregister(codes[i % LIVE]), 0);
        assert_int_equal(add_range(16 * i, 16, &codes[i % LIVE]), 0);
        assert_true(heap_blocks - blocks <= LIVE + LIVE / 4);
    }
    for (int i = 0; i < LIVE; i++)
        assert_int_equal(swv_code_unregister(codes[i]), 0);
    assert_int_equal(heap_blocks, blocks);
}

static void only_code_in_a_module_voids_cached_rules(void **state)
{
    (void)state;
    swv_code *code;
    uint64_t epoch = swvi_override_epoch;
    assert_int_equal(add_range(0, 1 << 20, &code), 0);
    assert_int_equal(swv_code_unregister(code), 0);
    assert_int_equal(swvi_override_epoch, epoch);
    swv_code_desc desc = describe((const void *)assert_refused, 4, "override");
    assert_int_equal(swv_code_register(&desc, &code), 0);
    assert_int_not_equal(swvi_override_epoch, epoch);
    assert_int_equal(swv_code_unregister(code), 0);
}

static void vms_keep_their_order_and_their_limit(void **state)
{
    (void)state;
    swv_vm *vms[SWV_MAX_VMS];
    swv_vm_desc desc = {.size = sizeof desc, .name = "a name that is longer than thirty-one bytes"};
    for (int i = 0; i < SWV_MAX_VMS; i++) {
        desc.identity = &vms[i];
        assert_int_equal(swv_vm_register(&desc, &vms[i]), 0);
        assert_int_equal(swv_vm_register(&desc, NULL), -EEXIST);
    }
    desc.identity = NULL;
    assert_int_equal(swv_vm_register(&desc, NULL), -ENOSPC);
    assert_int_equal(swv_vm_unregister(vms[0]), 0);
    assert_int_equal(swv_vm_unregister(vms[0]), -EINVAL);
    assert_int_equal(swv_vm_register(NULL, NULL), -EINVAL);
    assert_int_equal(swv_function_range((uintptr_t)abort, NULL, NULL), -EINVAL);
    assert_int_equal(swv_vm_unregister(NULL), 0);
    assert_int_equal(swv_vm_register(&desc, &vms[0]), 0);
    assert_string_equal(vms[0]->desc.name, "a name that is longer than thir");
    unsigned position = 0;
    for (int i = 1; i <= SWV_MAX_VMS; i++) {
        assert_ptr_equal(swvi_vm_next(&position), vms[i % SWV_MAX_VMS]);
        assert_int_equal(swv_vm_unregister(vms[i % SWV_MAX_VMS]), 0);
    }
    assert_null(swvi_vm_next(&position));
}

static void fibers_are_found_by_any_of_their_bytes(void **state)
{
    (void)state;
    static char stack[256];
    uintptr_t low, high;
    assert_int_equal(swv_fiber_register(stack, 0), -EINVAL);
    assert_int_equal(swv_fiber_register(stack, 128), 0);
    assert_int_equal(swv_fiber_register(stack + 127, 2), -EEXIST);
    assert_true(swvi_fiber_find((uintptr_t)stack + 127, &low, &high));
    assert_ptr_equal(low, stack);
    assert_ptr_equal(high, stack + 128);
    assert_false(swvi_fiber_find((uintptr_t)stack + 128, &low, &high));
    assert_int_equal(swv_fiber_unregister(stack + 1), -ENOENT);
    assert_int_equal(swv_fiber_unregister(stack), 0);
    assert_false(swvi_fiber_find((uintptr_t)stack, &low, &high));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_mistake_has_its_own_error),
        cmocka_unit_test(damaged_eh_frame_is_safe),
        cmocka_unit_test(every_allocation_may_fail),
        cmocka_unit_test(failed_jitdump_allocation_changes_nothing),
        cmocka_unit_test(memory_stays_flat_under_churn),
        cmocka_unit_test(agrees_with_a_model),
        cmocka_unit_test(only_code_in_a_module_voids_cached_rules),
        cmocka_unit_test(vms_keep_their_order_and_their_limit),
        cmocka_unit_test(fibers_are_found_by_any_of_their_bytes),
    };
    return cmocka_run_group_tests(tests, enter_scratch_folder, leave_scratch_folder);
}
