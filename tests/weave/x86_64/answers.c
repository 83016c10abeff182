/* What a VM's layout callback can say beside a row: cache, doubt or repeat it, or name a twin. */
#include <errno.h>

#include <stackweave/vm.h>

#include "tests/jitreg/generated.h"
#include "tests/support/test.h"
#include ARCH_HEADER(jitreg, machine.h)

#define FRAMES 32

/* The same instructions as call_stub, as part of this program. */
call_stub_fn module_stub;
__asm__(".text; module_stub: sub $40, %rsp; call *%rdi; add $40, %rsp; ret");

static call_stub_fn *twin;
static uint32_t row_flags;
static int answers;
static const swv_stack *stack;
static swv_native_frame unwound[FRAMES];
static int unwound_count;

static bool give_layout(swv_walk *walk, int index, swv_layout_row *row, void *user)
{
    (void)user;
    uintptr_t offset = swv_walk_frame(walk, index)->pc - (uintptr_t)twin;
    if (offset < sizeof call_stub)
        assert_int_equal(swv_walk_original_pc(walk, (uintptr_t)module_stub + offset), 0);
    else if (!swv_walk_role(walk, index))
        return false;
    answers++;
    *row = swvi_row_with_fixed_frame(CALL_STUB_FRAME);
    row->flags |= row_flags;
    return true;
}

static int refuses_a_twin(swv_walk *walk, void *user)
{
    (void)user;
    assert_int_equal(swv_walk_original_pc(walk, (uintptr_t)module_stub), -EINVAL);
    return 0;
}

static swv_vm *register_vm(uint32_t flags)
{
    swv_vm_range range = {(const void *)module_stub, sizeof call_stub, 1, SWV_RANGE_OVERRIDE, 0};
    swv_vm_desc desc = {.size = sizeof desc,
                        .name = "twins",
                        .ranges = &range,
                        .range_count = 1,
                        .walk = refuses_a_twin,
                        .layout = give_layout};
    swv_vm *vm;
    assert_int_equal(swv_vm_register(&desc, &vm), 0);
    row_flags = flags;
    answers = 0;
    return vm;
}

static REAL_FRAME void capture(void)
{
    static char buffers[2][SWV_CAPTURE_BYTES(FRAMES)];
    static int turn;
    assert_true(swv_capture(NULL, NULL, buffers[turn++ % 2], sizeof buffers[0], &stack) > 0);
}

static REAL_FRAME void unwind(void)
{
    unwound_count = swv_unwind(NULL, unwound, FRAMES);
    assert_true(unwound_count > 1);
}

/* Returns the stub's frame. The stack must go on from there through here to the root. */
static REAL_FRAME const swv_frame *capture_through(call_stub_fn *stub)
{
    stub(capture);
    const swv_frame *frame = swv_stack_next(stack, swv_stack_next(stack, NULL));
    assert_in_range(frame->pc - (uintptr_t)module_stub, 1, sizeof call_stub - 1);
    assert_ptr_equal(swv_stack_next(stack, swv_stack_next(stack, frame))->pc,
                     __builtin_return_address(0));
    assert_int_equal(stack->end, SWV_END_ROOT);
    return frame;
}

static void a_cacheable_row_is_asked_for_once_for_each_vm(void **state)
{
    (void)state;
    for (int round = 0; round < 2; round++) {
        swv_vm *vm = register_vm(SWV_ROW_CACHEABLE);
        swv_frame first = *capture_through(module_stub);
        const swv_frame *second = capture_through(module_stub);
        assert_int_equal(answers, 1);
        assert_int_equal(first.function_start, second->function_start);
        assert_int_equal(first.cfa, second->cfa);
        assert_int_equal(swv_stack_next(stack, second)->trust, SWV_TRUST_UNWIND_DATA);
        assert_int_equal(swv_vm_unregister(vm), 0);
    }
    swv_vm *vm = register_vm(0);
    capture_through(module_stub);
    capture_through(module_stub);
    assert_int_equal(answers, 2);
    assert_int_equal(swv_vm_unregister(vm), 0);
}

static void a_second_mapping_is_reported_as_the_first(void **state)
{
    (void)state;
    swv_vm *vm = register_vm(SWV_ROW_CACHEABLE);
    swv_frame first = *capture_through(module_stub);
    for (int round = 0; round < 2; round++) {
        const swv_frame *second = capture_through(twin);
        assert_int_equal(second->pc, first.pc);
        assert_non_null(second->module);
        assert_int_equal(second->module->id, first.module->id);
        twin(unwind);
        assert_int_equal(unwound[1].pc, first.pc);
    }
    assert_int_equal(swv_vm_unregister(vm), 0);
}

static void a_doubtful_row_marks_the_stack_or_ends_it(void **state)
{
    (void)state;
    swv_vm *vm = register_vm(SWV_ROW_DOUBTFUL | SWV_ROW_CACHEABLE);
    for (int round = 0; round < 2; round++) {
        assert_true(capture_through(module_stub)->flags & SWV_FRAME_APPROXIMATE);
        assert_int_equal(stack->flags, SWV_STACK_VM_TRIMMED);
        module_stub(unwind);
        assert_int_equal(unwound_count, 2);
        assert_int_equal(unwound[1].end, SWV_END_NO_UNWIND_DATA);
    }
    row_flags = 0;
    assert_false(capture_through(module_stub)->flags & SWV_FRAME_APPROXIMATE);
    assert_int_equal(stack->flags, 0);
    assert_int_equal(swv_vm_unregister(vm), 0);
}

/* Calls itself `depth` times and then the function, with a frame record in each call. */
static const uint8_t nest_code[] = {0x55, 0x48, 0x89, 0xe5,       /* push rbp; mov rbp, rsp */
                                    0xff, 0xce, 0x78, 0x07,       /* dec esi; js last */
                                    0xe8, 0xf3, 0xff, 0xff, 0xff, /* call itself */
                                    0x5d, 0xc3,                   /* pop rbp; ret */
                                    0xff, 0xd7, 0x5d, 0xc3};      /* last: call rdi; pop rbp; ret */

#define NEST_DEPTH 9
#define NEST_LAST 15

static const swv_layout_row record = {
    .cfa_reg = SWV_REG_RBP,
    .cfa_offset = 16,
    .saved = {{SWV_REG_RBP, 0, -16}, {SWV_REG_RBX, SWV_SAVED_LOST, 0}}};

static void (*nest)(void (*function)(void), int depth);
static size_t repeat_length;
static const swv_stack *both[2];
static int answers_in[2];

/* The registers that each capture knew in each frame. */
static struct {
    bool has_rbx;
    uintptr_t rbp;
} seen[2][FRAMES];

static bool repeat_record(swv_walk *walk, int index, swv_layout_row *row, void *user)
{
    (void)user;
    if (swv_walk_frame(walk, index)->pc - (uintptr_t)nest >= sizeof nest_code)
        return false;
    answers++;
    *row = record;
    assert_int_equal(swv_walk_repeat(walk, (uintptr_t)nest, SIZE_MAX), -EINVAL);
    assert_int_equal(swv_walk_repeat(walk, (uintptr_t)nest, repeat_length), 0);
    return true;
}

static int note_registers(swv_walk *walk, void *user)
{
    uintptr_t turn = (uintptr_t)user, rbx;
    assert_int_equal(swv_walk_repeat(walk, (uintptr_t)nest, 1), -EINVAL);
    for (int index = 1; index < swv_walk_depth(walk); index++) {
        seen[turn][index].has_rbx = swv_walk_reg(walk, index, SWV_REG_RBX, &rbx);
        assert_true(swv_walk_reg(walk, index, SWV_REG_RBP, &seen[turn][index].rbp));
    }
    return 0;
}

static REAL_FRAME void capture_both_ways(void)
{
    static char buffers[2][SWV_CAPTURE_BYTES(FRAMES)];
    static volatile uintptr_t count = 2; /* so that there is one call, not two */
    for (uintptr_t turn = 0; turn < count; turn++) {
        swv_capture_options options = {.size = sizeof options,
                                       .flags = turn ? SWV_CAPTURE_UNCACHED : 0,
                                       .walk = note_registers,
                                       .user = (void *)turn};
        answers = 0;
        assert_true(swv_capture(NULL, &options, buffers[turn], sizeof buffers[0], &both[turn]) > 0);
        answers_in[turn] = answers;
    }
}

static void capture_nest(size_t length, int cached_answers, int uncached_answers)
{
    repeat_length = length;
    nest(capture_both_ways, NEST_DEPTH);
    assert_int_equal(answers_in[0], cached_answers);
    assert_int_equal(answers_in[1], uncached_answers);
    assert_int_equal(both[0]->end, SWV_END_ROOT);
    assert_int_equal(both[0]->frame_count, both[1]->frame_count);
    const swv_frame *cached = NULL, *uncached = NULL;
    for (int index = 0; (cached = swv_stack_next(both[0], cached)); index++) {
        uncached = swv_stack_next(both[1], uncached);
        assert_int_equal(cached->pc, uncached->pc);
        assert_int_equal(cached->cfa, uncached->cfa);
        assert_int_equal(cached->function_start, uncached->function_start);
        assert_int_equal(cached->flags, uncached->flags);
        assert_int_equal(cached->trust, uncached->trust);
        assert_int_equal(seen[0][index].has_rbx, seen[1][index].has_rbx);
        assert_int_equal(seen[0][index].rbp, seen[1][index].rbp);
    }
    assert_false(seen[0][2].has_rbx);
}

static void a_repeated_row_is_asked_for_once_in_its_range(void **state)
{
    (void)state;
    swv_vm_desc desc = {.size = sizeof desc, .name = "nest", .layout = repeat_record};
    swv_vm *vm;
    nest = generate(nest_code, sizeof nest_code);
    assert_int_equal(swv_vm_register(&desc, &vm), 0);
    capture_nest(sizeof nest_code, 1, NEST_DEPTH + 1);
    capture_nest(sizeof nest_code, 1, NEST_DEPTH + 1); /* the callers' rules are cached by now */
    capture_nest(4, NEST_DEPTH + 1, NEST_DEPTH + 1);

    /* Registered code comes before any VM. */
    swv_code_desc outer = describe(nest, NEST_LAST, "outer calls");
    swv_code *code;
    outer.rows = &record;
    outer.row_count = 1;
    assert_int_equal(swv_code_register(&outer, &code), 0);
    capture_nest(sizeof nest_code, 1, 1);
    assert_int_equal(swv_code_unregister(code), 0);
    assert_int_equal(swv_vm_unregister(vm), 0);
}

static void a_table_of_rows_cannot_say_so(void **state)
{
    (void)state;
    swv_layout_row row = {.cfa_reg = SWV_REG_SP, .flags = SWV_ROW_DOUBTFUL};
    swv_code_desc desc = describe(twin, sizeof call_stub, "stub");
    desc.rows = &row;
    desc.row_count = 1;
    assert_int_equal(swv_code_register(&desc, NULL), -EOPNOTSUPP);
}

int main(void)
{
    twin = generate(call_stub, sizeof call_stub);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cacheable_row_is_asked_for_once_for_each_vm),
        cmocka_unit_test(a_second_mapping_is_reported_as_the_first),
        cmocka_unit_test(a_doubtful_row_marks_the_stack_or_ends_it),
        cmocka_unit_test(a_repeated_row_is_asked_for_once_in_its_range),
        cmocka_unit_test(a_table_of_rows_cannot_say_so)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
