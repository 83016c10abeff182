/* The verifier accepts right layouts, and says where and how wrong ones are wrong. */
#include <errno.h>

#include <stackweave/verify.h>

#include "cfi/write.h"
#include "tests/jitreg/generated.h"
#include "tests/support/test.h"

/* clang-format off */
static const uint8_t saving[] = {
    0x53,             /*  0 push rbx */
    0x41, 0x54,       /*  1 push r12 */
    0x50,             /*  3 push rax */
    0x31, 0xdb,       /*  4 xor ebx, ebx */
    0xff, 0xd7,       /*  6 call rdi */
    0x58,             /*  8 pop rax */
    0x41, 0x5c,       /*  9 pop r12 */
    0x5b,             /* 11 pop rbx */
    0xc3,             /* 12 ret */
};

static const uint8_t framed[] = {
    0x55,             /*  0 push rbp */
    0x48, 0x89, 0xe5, /*  1 mov rbp, rsp */
    0x48, 0x85, 0xff, /*  4 test rdi, rdi */
    0x75, 0x02,       /*  7 jnz 11 */
    0x5d,             /*  9 pop rbp */
    0xc3,             /* 10 ret */
    0x50, 0x50,       /* 11 push rax; push rax */
    0xff, 0xd7,       /* 13 call rdi */
    0xc9,             /* 15 leave */
    0xc3,             /* 16 ret */
};

/* Calls rdi on the stack whose top is rsi. */
static const uint8_t switching[] = {
    0x48, 0x89, 0x66, 0xf0, /*  0 mov [rsi - 16], rsp */
    0x48, 0x8d, 0x66, 0xf0, /*  4 lea rsp, [rsi - 16] */
    0xff, 0xd7,             /*  8 call rdi */
    0x5c,                   /* 10 pop rsp */
    0xc3,                   /* 11 ret */
};
/* clang-format on */

#define ROW(at, cfa, ...)                                                        \
    {                                                                            \
        .code_offset = at, .cfa_reg = SWV_REG_SP, .cfa_offset = cfa, __VA_ARGS__ \
    }
#define RBX .saved = {{.reg = SWV_REG_RBX, .offset = -16}}

static const swv_layout_row saving_rows[] = {ROW(0, 8, ),     ROW(1, 16, RBX), ROW(3, 24, RBX),
                                             ROW(4, 32, RBX), ROW(9, 24, RBX), ROW(11, 16, RBX),
                                             ROW(12, 8, )};

static void (*code)(void (*callee)(void), void *stack_top);
static void (*callee)(void);
static swv_verify_report report;
static int calls;

static void count_call(void)
{
    calls++;
}

static void run_code(void *user)
{
    (void)user;
    static _Alignas(16) char stack[1 << 16];
    code(callee, stack + sizeof stack);
}

static int verify(swv_code_desc desc, const uint8_t *bytes, void (*function)(void))
{
    swv_code *registration;
    desc.start = code = generate(bytes, desc.length);
    callee = function;
    calls = 0;
    report = (swv_verify_report){.size = sizeof report};
    assert_int_equal(swv_code_register(&desc, &registration), 0);
    int result = swv_code_verify(run_code, NULL, &report);
    assert_int_equal(swv_code_unregister(registration), 0);
    assert_int_equal(calls, function != NULL);
    return result;
}

static int verify_rows(const uint8_t *bytes, size_t length, const swv_layout_row *rows,
                       size_t count)
{
    swv_code_desc desc = describe(NULL, length, "f");
    desc.rows = rows;
    desc.row_count = count;
    return verify(desc, bytes, count_call);
}

static void right_rows_pass(void **state)
{
    (void)state;
    assert_int_equal(verify_rows(saving, sizeof saving, saving_rows, 7), 0);
    assert_int_equal(report.checked, 9);
}

static void each_wrong_row_is_found_and_corrected(void **state)
{
    (void)state;
    static const int32_t errors[] = {-8, 8, 16, 4096, 1 << 28};
    for (size_t wrong = 0; wrong < ARRAY_LENGTH(saving_rows); wrong++) {
        for (size_t i = 0; i < ARRAY_LENGTH(errors); i++) {
            swv_layout_row rows[ARRAY_LENGTH(saving_rows)];
            memcpy(rows, saving_rows, sizeof rows);
            rows[wrong].cfa_offset += errors[i];
            assert_int_equal(verify_rows(saving, sizeof saving, rows, 7), -EPROTO);
            assert_int_equal(report.reg, SWV_REG_SP);
            assert_ptr_equal(report.code_start, code);
            assert_int_equal(report.expected.code_offset, saving_rows[wrong].code_offset);
            assert_int_equal(report.expected.cfa_reg, SWV_REG_SP);
            assert_int_equal(report.expected.cfa_offset, saving_rows[wrong].cfa_offset);
        }
    }
}

static void a_forgotten_register_is_found(void **state)
{
    (void)state;
    swv_layout_row rows[ARRAY_LENGTH(saving_rows)];
    memcpy(rows, saving_rows, sizeof rows);
    rows[3].saved[0].reg = SWV_REG_NONE;
    assert_int_equal(verify_rows(saving, sizeof saving, rows, 7), -EPROTO);
    assert_int_equal(report.reg, SWV_REG_RBX);
    assert_string_equal(report.message, "f+6: the layout is wrong about rbx; it should say "
                                        "CFA = rsp + 32, rbx at CFA - 16");
}

static void a_return_address_in_the_wrong_slot_is_found(void **state)
{
    (void)state;
    static const uint8_t pushing_zero[] = {0x6a, 0x00, 0xff, 0xd7, 0x58, 0xc3};
    const swv_layout_row rows[] = {ROW(0, 8, ), ROW(2, 16, .saved = {{SWV_REG_RA, 0, -16}})};
    assert_int_equal(verify_rows(pushing_zero, sizeof pushing_zero, rows, 2), -EPROTO);
    assert_int_equal(report.reg, SWV_REG_RA);
    assert_int_equal(report.expected.code_offset, 2);
}

static void a_missing_layout_is_not_excused_by_a_lucky_guess(void **state)
{
    (void)state;
    assert_int_equal(verify_rows(saving, sizeof saving, NULL, 0), -EPROTO);
    assert_string_equal(report.message, "f+0: there is no layout; it should say CFA = rsp + 8");
}

/* Adds each row that the verifier expects, as the manual does. Returns how many there then are. */
static size_t derive(const uint8_t *bytes, size_t length, swv_layout_row rows[16])
{
    size_t count = 0;
    for (int round = 0; round < 16; round++) {
        int error = verify_rows(bytes, length, rows, count);
        if (!error)
            return count;
        assert_int_equal(error, -EPROTO);
        size_t at = 0;
        while (at < count && rows[at].code_offset < report.expected.code_offset)
            at++;
        if (at == count || rows[at].code_offset != report.expected.code_offset)
            memmove(&rows[at + 1], &rows[at], (count++ - at) * sizeof *rows);
        rows[at] = report.expected;
    }
    return 0;
}

static void its_corrections_derive_a_whole_layout(void **state)
{
    (void)state;
    swv_layout_row rows[16];
    size_t count = derive(saving, sizeof saving, rows);
    assert_in_range(count, ARRAY_LENGTH(saving_rows), ARRAY_LENGTH(saving_rows) + 1);
    for (size_t i = 0, known = 0; i < count; i++) {
        known += known + 1 < ARRAY_LENGTH(saving_rows) &&
                 saving_rows[known + 1].code_offset <= rows[i].code_offset;
        assert_int_equal(rows[i].cfa_reg, SWV_REG_SP);
        assert_int_equal(rows[i].cfa_offset, saving_rows[known].cfa_offset);
    }
    assert_int_equal(report.checked, 9);
    assert_true(derive(framed, sizeof framed, rows) >= 4);
}

static void ready_made_layouts_pass(void **state)
{
    (void)state;
    assert_int_equal(verify(describe_call_stub(NULL, "fixed"), call_stub, count_call), 0);
    assert_int_equal(report.checked, 4);

    swv_code_desc desc = describe(NULL, 3, "leaf");
    desc.shape = SWV_SHAPE_LEAF;
    assert_int_equal(verify(desc, (const uint8_t[]){0x90, 0xff, 0xe7}, count_call), 0); /* jmp */

    desc = describe(NULL, sizeof framed, "framed");
    desc.shape = SWV_SHAPE_FRAME_POINTER;
    desc.body_offset = 4;
    desc.returns = (const uint32_t[]){10, 16};
    desc.return_count = 2;
    assert_int_equal(verify(desc, framed, NULL), 0);
    assert_int_equal(verify(desc, framed, count_call), 0);
    desc.return_count = 1;
    assert_int_equal(verify(desc, framed, count_call), -EPROTO);
    assert_int_equal(report.expected.code_offset, 16);
}

static void a_switched_stack_passes_as_rows_and_as_eh_frame(void **state)
{
    (void)state;
    const swv_layout_row rows[] = {
        ROW(0, 8, ), ROW(8, 0, .cfa_addend = 8, .flags = SWV_ROW_CFA_LOADED), ROW(11, 8, )};
    assert_int_equal(verify_rows(switching, sizeof switching, rows, 1), -EPROTO);
    assert_int_equal(report.expected.code_offset, 8);
    assert_int_equal(verify_rows(switching, sizeof switching, rows, 3), 0);

    uint8_t section[256];
    struct swvi_byte_sink out = {.data = section};
    swvi_eh_write_rows(&out, (uintptr_t)code, sizeof switching, rows, 3);
    swv_code_desc desc = describe(code, sizeof switching, "written");
    desc.eh_frame = section;
    desc.eh_frame_size = out.size;
    swv_code *registration;
    assert_int_equal(swv_code_register(&desc, &registration), 0);
    assert_int_equal(swv_code_verify(run_code, NULL, &report), 0);
    assert_int_equal(report.checked, 5);
    assert_int_equal(swv_code_unregister(registration), 0);
}

static jmp_buf landing;

static void jump_out(void)
{
    _longjmp(landing, 1);
}

static void call_and_jump_back(void)
{
    if (!_setjmp(landing))
        code(jump_out, NULL);
    calls++;
}

static void frames_left_by_longjmp_are_forgotten(void **state)
{
    (void)state;
    assert_int_equal(verify(describe_call_stub(NULL, "f"), call_stub, call_and_jump_back), 0);
    assert_int_equal(report.checked, 6);
}

static void nest(void *result)
{
    *(int *)result = swv_code_verify(nest, NULL, NULL);
}

static void misuse_is_told_from_success(void **state)
{
    (void)state;
    int inner = 0;
    assert_int_equal(swv_code_verify(NULL, NULL, NULL), -EINVAL);
    assert_int_equal(swv_code_verify(nest, &inner, NULL), -ENOENT);
    assert_int_equal(inner, -EBUSY);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(right_rows_pass),
        cmocka_unit_test(each_wrong_row_is_found_and_corrected),
        cmocka_unit_test(a_forgotten_register_is_found),
        cmocka_unit_test(a_return_address_in_the_wrong_slot_is_found),
        cmocka_unit_test(a_missing_layout_is_not_excused_by_a_lucky_guess),
        cmocka_unit_test(its_corrections_derive_a_whole_layout),
        cmocka_unit_test(ready_made_layouts_pass),
        cmocka_unit_test(a_switched_stack_passes_as_rows_and_as_eh_frame),
        cmocka_unit_test(frames_left_by_longjmp_are_forgotten),
        cmocka_unit_test(misuse_is_told_from_success),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
