/* The set of unwind data from __register_frame and its kin, and what it costs. */
#include "jitreg/import/frames.h"

#include <malloc.h>

#include "tests/jitreg/import/stub_frames.h"
#include "tests/support/test.h"

#define COUNT 4
#define MANY 1000

/* The linker's --wrap brings the library's calls here. */
static long held_bytes, allocations;

void *__real_malloc(size_t size), *__real_calloc(size_t count, size_t size);
void *__real_reallocarray(void *block, size_t count, size_t size), __real_free(void *block);
void *__wrap_malloc(size_t size), *__wrap_calloc(size_t count, size_t size);
void *__wrap_reallocarray(void *block, size_t count, size_t size), __wrap_free(void *block);

static void *counted(void *block)
{
    held_bytes += (long)malloc_usable_size(block);
    allocations++;
    return block;
}

void *__wrap_malloc(size_t size)
{
    return counted(__real_malloc(size));
}

void *__wrap_calloc(size_t count, size_t size)
{
    return counted(__real_calloc(count, size));
}

void *__wrap_reallocarray(void *block, size_t count, size_t size)
{
    held_bytes -= (long)malloc_usable_size(block);
    return counted(__real_reallocarray(block, count, size));
}

void __wrap_free(void *block)
{
    held_bytes -= (long)malloc_usable_size(block);
    __real_free(block);
}

static uint8_t section[SECTION_BYTES(MANY)];
static char *code;

static int make_code(void **state)
{
    (void)state;
    code = generate_stubs(section, COUNT);
    return 0;
}

static int nothing_is_left(void **state)
{
    (void)state;
    return swvi_imported_tree.root != NULL;
}

static void import(const void *begin, enum swvi_frames_form form)
{
    swvi_import_frames(&(struct swvi_frames){.begin = (uintptr_t)begin, .form = form, .taker = 7});
}

static void withdraw(const void *begin)
{
    assert_int_equal(swvi_withdraw_frames((uintptr_t)begin), 7);
}

/* A bit for each stub that is described. */
static unsigned described(void)
{
    unsigned bits = 0;
    for (size_t i = 0; i < COUNT; i++)
        bits |= (unsigned)is_described(code + i * STUB_STRIDE) << i;
    return bits;
}

static void in_each_form(void **state)
{
    (void)state;
    const void *table[] = {fde_of(section, 3), fde_of(section, 2), NULL};
    const struct {
        const void *begin;
        enum swvi_frames_form form;
        unsigned stubs;
    } cases[] = {{section, FRAMES_SECTION, 0xf},
                 {fde_of(section, 1), FRAMES_SECTION, 0xe},
                 {fde_of(section, 1), FRAMES_ONE_FDE, 0x2},
                 {section, FRAMES_ONE_FDE, 0xf},
                 {table, FRAMES_TABLE, 0xc}};
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        import(cases[i].begin, cases[i].form);
        assert_int_equal(described(), cases[i].stubs);
        withdraw(cases[i].begin);
        assert_int_equal(described(), 0);
    }
    assert_int_equal(swvi_withdraw_frames((uintptr_t)section), 0);
}

static void with_relative_pointers(void **state)
{
    (void)state;
    uint8_t *near = generate(section, SECTION_BYTES(COUNT));
    write_cie(near, 0x10);
    for (size_t i = 0; i < COUNT; i++)
        write_fde(near, i, (uintptr_t)code + i * STUB_STRIDE - (uintptr_t)(fde_of(near, i) + 8),
                  CALL_STUB_FRAME);
    import(near, FRAMES_SECTION);
    munmap(near, SECTION_BYTES(COUNT)); /* what was imported is a copy */
    assert_int_equal(described(), 0xf);
    withdraw(near);

    write_cie(section, 0x20);
    write_fde(section, 0, STUB_STRIDE, CALL_STUB_FRAME);
    swvi_import_frames(
        &(struct swvi_frames){(uintptr_t)section, FRAMES_SECTION, (uintptr_t)code, 7});
    assert_int_equal(described(), 0x2);
    withdraw(section);
}

static void damage_costs_only_its_own_record(void **state)
{
    (void)state;
    fde_of(section, 0)[7] = 0x7f;  /* its CIE is nowhere */
    fde_of(section, 2)[25] = 0x3f; /* no such instruction */
    import(section, FRAMES_SECTION);
    assert_int_equal(described(), 0xa);
    withdraw(section);

    import(NULL, FRAMES_SECTION);
    import((void *)UINTPTR_MAX, FRAMES_TABLE);
}

/* libgcc reads nothing until the first exception, so a program can get away with this. */
static void a_section_may_lack_its_terminator(void **state)
{
    (void)state;
    size_t page = 65536, size = SECTION_BYTES(COUNT) - 4;
    char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_int_equal(mprotect(pages + page, page, PROT_NONE), 0);
    import(memcpy(pages + page - size, section, size), FRAMES_SECTION);
    assert_int_equal(described(), 0xf);
    withdraw(pages + page - size);
}

/* LuaJIT registers each area of code in this way, only to have its personality routine called. */
static void a_record_with_no_rule_describes_nothing(void **state)
{
    (void)state;
    memset(section + 17, 0, CIE_BYTES - 17);
    for (size_t i = 0; i < COUNT; i++)
        memset(fde_of(section, i) + 24, 0, FDE_BYTES - 24);
    import(section, FRAMES_SECTION);
    assert_null(swvi_imported_tree.root);
}

static void newer_code_replaces_what_was_never_withdrawn(void **state)
{
    (void)state;
    uint8_t newer[SECTION_BYTES(1)];
    char *wide = code + 4;
    import(section, FRAMES_SECTION);
    memcpy(wide, wide_call_stub, sizeof wide_call_stub);
    __builtin___clear_cache(wide, wide + sizeof wide_call_stub);
    write_cie(newer, 0);
    write_fde(newer, 0, (uintptr_t)wide, CALL_STUB_FRAME + 16);
    fde_of(newer, 0)[16] = 2 * STUB_STRIDE + 16; /* it reaches over two more stubs */
    import(newer, FRAMES_SECTION);
    assert_true(is_described(wide));
    assert_true(is_described(code + (size_t)3 * STUB_STRIDE));
    withdraw(section);
    assert_true(is_described(wide));
    withdraw(newer);
}

static void a_key_is_held_once_for_each_call(void **state)
{
    (void)state;
    import(section, FRAMES_SECTION);
    import(section, FRAMES_SECTION);
    withdraw(section);
    assert_int_equal(described(), 0xf);
    withdraw(section);
}

static void the_hosts_own_registration_comes_first(void **state)
{
    (void)state;
    swv_code *own, *only_named;
    write_fde(section, COUNT, (uintptr_t)code, CALL_STUB_FRAME + 16); /* wrong, and the newest */
    import(section, FRAMES_SECTION);
    assert_int_equal(described(), 0xe);
    swv_code_desc desc = describe_call_stub(code, "own");
    assert_int_equal(swv_code_register(&desc, &own), 0);
    desc = describe(code + STUB_STRIDE, sizeof call_stub, "only_named");
    assert_int_equal(swv_code_register(&desc, &only_named), 0);
    assert_int_equal(described(), 0xf);
    withdraw(section);
    assert_int_equal(described(), 0x1);
    assert_int_equal(swv_code_unregister(own) | swv_code_unregister(only_named), 0);
}

static void cost_is_linear(void **state)
{
    (void)state;
    code = generate_stubs(section, MANY);
    long before = held_bytes;
    import(section, FRAMES_SECTION);
    assert_in_range(held_bytes - before, MANY * FDE_BYTES, MANY * 400);
    withdraw(section);
    assert_int_equal(held_bytes, before);

    /* Each of these calls names all of the later FDEs too. */
    allocations = 0;
    for (size_t i = 0; i < MANY; i++)
        import(fde_of(section, i), FRAMES_SECTION);
    assert_in_range(allocations, MANY, 30 * MANY);
    for (size_t i = 0; i < MANY; i++) {
        assert_non_null(swvi_imported_find((uintptr_t)code + i * STUB_STRIDE));
        withdraw(fde_of(section, i));
    }
    assert_int_equal(held_bytes, before);
}

static int register_with_section(size_t index, swv_code **handle)
{
    swv_code_desc desc = describe(code + index * STUB_STRIDE, sizeof call_stub, "shares");
    desc.eh_frame = section;
    desc.eh_frame_size = sizeof section;
    return swv_code_register(&desc, handle);
}

static void registered_code_keeps_only_its_part_of_a_shared_section(void **state)
{
    (void)state;
    static swv_code *handles[MANY / 10];
    code = generate_stubs(section, MANY);
    long before = held_bytes;
    for (size_t i = 0; i < ARRAY_LENGTH(handles); i++)
        assert_int_equal(register_with_section(i, &handles[i]), 0);
    assert_in_range(held_bytes - before, 0, ARRAY_LENGTH(handles) * 600);
    assert_int_equal(described(), 0xf);
    for (size_t i = 0; i < ARRAY_LENGTH(handles); i++)
        assert_int_equal(swv_code_unregister(handles[i]), 0);
}

/* DW_CFA_set_loc holds a pointer, which must still hold once the record has moved. */
static void that_part_may_set_its_location(void **state)
{
    (void)state;
    code = generate_stubs(section, MANY);
    write_cie(section, 0x10);
    uint8_t *fde = fde_of(section, 0), *instruction = fde + 25;
    uintptr_t pointers[] = {(uintptr_t)code - (uintptr_t)(fde + 8),
                            (uintptr_t)code + CALL_STUB_BODY - (uintptr_t)(instruction + 1)};
    memcpy(fde + 8, &pointers[0], 8);
    memmove(instruction + 9, instruction + 1, 4);
    *instruction = 0x01;
    memcpy(instruction + 1, &pointers[1], 8);
    swv_code *handle;
    assert_int_equal(register_with_section(0, &handle), 0);
    assert_true(is_described(code));
    assert_int_equal(swv_code_unregister(handle), 0);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, make_code, nothing_is_left)
    const struct CMUnitTest tests[] = {
        TEST(in_each_form),
        TEST(with_relative_pointers),
        TEST(damage_costs_only_its_own_record),
        TEST(a_section_may_lack_its_terminator),
        TEST(a_record_with_no_rule_describes_nothing),
        TEST(newer_code_replaces_what_was_never_withdrawn),
        TEST(a_key_is_held_once_for_each_call),
        TEST(the_hosts_own_registration_comes_first),
        TEST(cost_is_linear),
        TEST(registered_code_keeps_only_its_part_of_a_shared_section),
        TEST(that_part_may_set_its_location)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
