/* The instruction decoders, on bytes and targets that objdump printed. */
#include "symbols/branch.h"
#include "tests/support/test.h"

__typeof__(swvi_branch_decode) x86_64_branch_decode, aarch64_branch_decode;
__typeof__(swvi_stub_decode) x86_64_stub_decode, aarch64_stub_decode;

static void x86_64_branches(void **state)
{
    (void)state;
    struct branch branch;
    const uint8_t call[] = {0xe8, 0xeb, 0xff, 0xff, 0xff};
    assert_true(x86_64_branch_decode(call, sizeof call, 0x1040, &branch));
    assert_true(branch.is_call && !branch.through_slot && branch.target == 0x1030);
    assert_false(x86_64_branch_decode(call, sizeof call - 1, 0x1040, &branch));
    const uint8_t near[] = {0xeb, 0xfe}, indirect[] = {0xff, 0xe0, 0, 0, 0, 0};
    assert_true(x86_64_branch_decode(near, sizeof near, 0x1040, &branch));
    assert_true(!branch.is_call && branch.is_short && branch.target == 0x1040);
    assert_false(x86_64_branch_decode(indirect, sizeof indirect, 0x1040, &branch));

    const uint8_t stub[16] = {0xff, 0x25, 0xca, 0x2f, 0, 0, 0x68};
    uint64_t slot;
    assert_int_equal(x86_64_stub_decode(stub, sizeof stub, 0x1030, &slot), 16);
    assert_int_equal(slot, 0x4000);
}

static void aarch64_branches(void **state)
{
    (void)state;
    struct branch branch;
    const uint32_t code[] = {0x97fffff8, 0x17fffff3, 0xd61f0220}; /* bl, b, br */
    assert_true(aarch64_branch_decode((const uint8_t *)&code[0], 4, 0x2c0, &branch));
    assert_true(branch.is_call && branch.target == 0x2a0);
    assert_true(aarch64_branch_decode((const uint8_t *)&code[1], 4, 0x2c4, &branch));
    assert_true(!branch.is_call && branch.target == 0x290);
    assert_false(aarch64_branch_decode((const uint8_t *)&code[2], 4, 0x2c8, &branch));

    const uint32_t stub[] = {0x90000110, 0xf9400a11, 0x91004210, 0xd61f0220};
    uint64_t slot;
    assert_int_equal(aarch64_stub_decode((const uint8_t *)stub, sizeof stub, 0x2b0, &slot), 16);
    assert_int_equal(slot, 0x20010);
    assert_int_equal(aarch64_stub_decode((const uint8_t *)&stub[2], 8, 0x2b8, &slot), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(x86_64_branches),
                                       cmocka_unit_test(aarch64_branches)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
