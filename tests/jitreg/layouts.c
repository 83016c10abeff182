/* Captures through generated code, for each way of giving its layout. */
#include <errno.h>

#include <stackweave/vm.h>

#include "cfi/write.h"
#include "jitreg/record.h"
#include "tests/jitreg/frames.h"
#include "tests/jitreg/generated.h"
#include "tests/support/test.h"
#include ARCH_HEADER(jitreg, machine.h)

static call_stub_fn *stub;
static char *buffer;
static const swv_stack *stack;

static REAL_FRAME void capture(void)
{
    assert_true(swv_capture(NULL, NULL, buffer, SWV_CAPTURE_BYTES(32), &stack) > 0);
}

/* Registers, captures and unregisters. The stack must go from the stub through here to the root. */
static REAL_FRAME const swv_frame *capture_through(const swv_code_desc *desc)
{
    static char buffers[2][SWV_CAPTURE_BYTES(32)];
    buffer = buffers[buffer == buffers[0]];
    swv_code *code;
    assert_int_equal(swv_code_register(desc, &code), 0);
    stub(capture);
    assert_int_equal(swv_code_unregister(code), 0);

    const swv_frame *frame = swv_stack_next(stack, NULL);
    while (frame &&
           !(frame->function_start == (uintptr_t)stub && frame->flags & SWV_FRAME_PHYSICAL))
        frame = swv_stack_next(stack, frame);
    assert_non_null(frame);
    const swv_frame *caller = swv_stack_next(stack, frame);
    assert_non_null(caller);
    assert_int_equal(caller->trust, SWV_TRUST_REGISTERED);
    assert_ptr_equal(swv_stack_next(stack, caller)->pc, __builtin_return_address(0));
    assert_int_equal(stack->end, SWV_END_ROOT);
    return frame;
}

static void by_rows_and_by_eh_frame(void **state)
{
    (void)state;
    swv_layout_row rows[] = {{.cfa_reg = SWV_REG_SP, .cfa_offset = ARCH_CALL_PUSH},
                             swvi_row_with_fixed_frame(CALL_STUB_FRAME)};
    rows[1].code_offset = CALL_STUB_BODY;
    swv_code_desc desc = describe(stub, sizeof call_stub, "stub");
    desc.rows = rows;
    desc.row_count = 2;
    assert_string_equal(capture_through(&desc)->name, "stub");

    /* Several FDEs, out of order, of which one is for other code. */
    uint8_t section[512];
    struct swvi_byte_sink out = {.data = section};
    swvi_eh_write_rows(&out, (uintptr_t)stub, sizeof call_stub, rows + 1, 1);
    swvi_eh_write_rows(&out, (uintptr_t)stub + 100, 100, rows, 1);
    swvi_eh_write_rows(&out, (uintptr_t)stub, CALL_STUB_BODY, rows, 1);
    desc = describe(stub, sizeof call_stub, "stub");
    desc.eh_frame = section;
    desc.eh_frame_size = out.size;
    assert_string_equal(capture_through(&desc)->name, "stub");
}

static bool give_layout(swv_walk *walk, int index, swv_layout_row *row, void *calls)
{
    (void)walk, (void)index;
    ++*(int *)calls;
    *row = swvi_row_with_fixed_frame(CALL_STUB_FRAME);
    return true;
}

static void by_a_callback_that_is_asked_each_time(void **state)
{
    (void)state;
    int calls = 0;
    swv_code_desc desc = describe(stub, sizeof call_stub, "stub");
    desc.layout = give_layout;
    desc.user = &calls;
    capture_through(&desc);
    capture_through(&desc);
    assert_int_equal(calls, 2);
}

struct callers_fp {
    bool known;
    uintptr_t value, cfa;
};

static int note_callers_fp(swv_walk *walk, void *user)
{
    struct callers_fp *fp = user;
    for (int i = 0; i < swv_walk_depth(walk); i++) {
        if (swv_walk_frame(walk, i)->function_start == (uintptr_t)stub) {
            fp->cfa = swv_walk_frame(walk, i)->cfa;
            fp->known = swv_walk_reg(walk, i + 1, SWV_REG_FP, &fp->value);
        }
    }
    return 0;
}

static struct callers_fp callers_fp;

static REAL_FRAME void capture_callers_fp(void)
{
    static char room[SWV_CAPTURE_BYTES(32)];
    swv_capture_options options = {
        .size = sizeof options, .walk = note_callers_fp, .user = &callers_fp};
    callers_fp = (struct callers_fp){0};
    assert_true(swv_capture(NULL, &options, room, sizeof room, &stack) > 0);
}

/* Each is given as a row, and as the unwind data that is written of that row for other tools. */
static void a_register_may_follow_from_the_cfa_or_be_lost(void **state)
{
    (void)state;
    for (int form = 0; form < 4; form++) {
        bool lost = form & 1;
        swv_layout_row row = swvi_row_with_fixed_frame(CALL_STUB_FRAME);
        row.saved[ON_AARCH64 ? 2 : 0] =
            (swv_saved_reg){SWV_REG_FP, lost ? SWV_SAVED_LOST : SWV_SAVED_IS_CFA, 48};
        uint8_t section[256];
        struct swvi_byte_sink out = {.data = section};
        swvi_eh_write_rows(&out, (uintptr_t)stub, sizeof call_stub, &row, 1);
        swv_code_desc desc = describe(stub, sizeof call_stub, "stub");
        if (form & 2) {
            desc.eh_frame = section;
            desc.eh_frame_size = out.size;
        } else {
            desc.rows = &row;
            desc.row_count = 1;
        }
        swv_code *code;
        assert_int_equal(swv_code_register(&desc, &code), 0);
        stub(capture_callers_fp);
        assert_int_equal(swv_code_unregister(code), 0);
        assert_true(callers_fp.cfa);
        assert_int_equal(callers_fp.known, !lost);
        assert_int_equal(callers_fp.value, lost ? 0 : callers_fp.cfa + 48);
    }
}

static void a_lost_return_address_is_refused(void **state)
{
    (void)state;
    swv_layout_row row = {.cfa_reg = SWV_REG_SP, .saved = {{SWV_REG_RA, SWV_SAVED_LOST, 0}}};
    swv_code_desc desc = describe(stub, sizeof call_stub, "stub");
    desc.rows = &row;
    desc.row_count = 1;
    assert_int_equal(swv_code_register(&desc, NULL), -EINVAL);
}

static void one_frame_shows_its_inlined_calls(void **state)
{
    (void)state;
    const swv_code_inline inlined[] = {{"middle", NULL, 20, 12, 0, {0}, 0},
                                       {"elsewhere", NULL, 1, 2, 0, {0}, 0},
                                       {"inner", "lib.x", 30, 23, 1, {0}, 0}};
    /* The entry at the return address must not be taken for the call's. */
    const swv_code_line lines[] = {
        {0, 11, 0, {0}}, {CALL_STUB_BODY, 34, 3, {0}}, {CALL_STUB_RETURN - 4, 99, 2, {0}}};
    swv_code_desc desc = describe_call_stub(stub, "outer");
    desc.source = "app.x";
    desc.first_line = 10;
    desc.tier = 2;
    desc.lines = lines;
    desc.line_count = ARRAY_LENGTH(lines);
    desc.inlined = inlined;
    desc.inlined_count = ARRAY_LENGTH(inlined);
    assert_int_equal(capture_through(&desc)->tier, 2);
    assert_string_equal(vm_frames(stack),
                        "inner(lib.x:30):34[i] middle(app.x:20):23[i] outer(app.x:10):12[j]");
}

static void a_stack_keeps_its_names_when_the_address_is_reused(void **state)
{
    (void)state;
    char name[] = "old";
    swv_code_desc desc = describe_call_stub(stub, name);
    const swv_frame *old = capture_through(&desc);
    memcpy(name, "new", sizeof name);
    const swv_frame *new = capture_through(&desc);
    assert_int_equal(old->pc, new->pc);
    assert_string_equal(old->name, "old");
    assert_string_equal(new->name, "new");
}

int main(void)
{
    stub = generate(call_stub, sizeof call_stub);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(by_rows_and_by_eh_frame),
        cmocka_unit_test(by_a_callback_that_is_asked_each_time),
        cmocka_unit_test(a_register_may_follow_from_the_cfa_or_be_lost),
        cmocka_unit_test(a_lost_return_address_is_refused),
        cmocka_unit_test(one_frame_shows_its_inlined_calls),
        cmocka_unit_test(a_stack_keeps_its_names_when_the_address_is_reused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
