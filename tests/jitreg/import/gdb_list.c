/* Finding the image for an address in GDB's list, while the list changes. */
#include "jitreg/import/gdb_list.h"

#include "jitreg/import/frames.h"
#include "jitreg/import/gdb_id.h"
#include "tests/jitreg/import/small_image.h"
#include "tests/support/test.h"

#define MANY 3000

static struct jit_descriptor list = {.version = 1};
static struct jit_entry entries[MANY];
static struct small_image images[MANY];
static char *code;

static int begin(void **state)
{
    (void)state;
    static uint8_t unused[SECTION_BYTES(MANY)];
    code = generate_stubs(unused, MANY);
    list = (struct jit_descriptor){.version = 1};
    swvi_gdb_listen((uintptr_t)&list);
    return 0;
}

static char *stub_at(size_t place)
{
    return code + place * STUB_STRIDE;
}

static void add(size_t index, size_t place, struct jit_entry *previous)
{
    write_small_image(&images[index], stub_at(place), "function");
    entries[index] = (struct jit_entry){.image = &images[index], .image_size = sizeof *images};
    list_entry(&list, &entries[index], previous);
}

/* The index of the image for a stub, or -1. */
static long found_at(size_t place)
{
    struct swvi_gdb_image image;
    if (!swvi_gdb_find(&(struct swvi_memory){0}, (uintptr_t)stub_at(place) + 5, &image))
        return -1;
    return (const struct small_image *)image.address - images;
}

static uint64_t id_at(size_t place)
{
    struct swvi_image_reader reader;
    assert_true(swvi_image_reader_open(&reader));
    uint64_t id =
        swvi_image_reader_find(&reader, &(swv_frame){.pc = (uintptr_t)stub_at(place) + 5});
    swvi_image_reader_close(&reader);
    assert_int_not_equal(id, 0);
    return id;
}

static void a_walk_takes_unwind_data_from_a_listed_image(void **state)
{
    (void)state;
    assert_false(is_described(code));
    add(0, 0, NULL);
    assert_true(is_described(code));
    unlist_entry(&list, &entries[0]);
    assert_false(is_described(code));
}

static void long_lists_are_known_at_once_whichever_end_grows(void **state)
{
    (void)state;
    for (size_t i = 0; i < MANY / 2; i++)
        add(i, i, NULL);
    assert_int_equal(found_at(0), 0);
    for (size_t i = MANY / 2; i < MANY; i++)
        add(i, i, &entries[i == MANY / 2 ? 0 : i - 1]);
    for (size_t i = 0; i < MANY; i++)
        assert_int_equal(found_at(i), i);
}

static void answers_follow_random_changes(void **state)
{
    (void)state;
    enum {
        PLACES = 200
    };
    long owners[PLACES];
    memset(owners, -1, sizeof owners);
    bool is_used[PLACES] = {false};
    uint64_t seed = 1;
    for (int round = 0; round < 5000; round++) {
        size_t place = next_random(&seed) % PLACES, index = 0;
        if (owners[place] >= 0) {
            unlist_entry(&list, &entries[owners[place]]);
            is_used[owners[place]] = false;
            owners[place] = -1;
        } else {
            while (is_used[index]) /* as an allocator does, it takes what was freed */
                index++;
            is_used[index] = true;
            add(index, place, NULL);
            owners[place] = (long)index;
        }
        assert_int_equal(found_at(place), owners[place]);
        place = next_random(&seed) % PLACES;
        assert_int_equal(found_at(place), owners[place]);
    }
}

static void entries_behind_a_known_one_are_found_in_time(void **state)
{
    (void)state;
    for (size_t i = 0; i < 100; i++)
        add(i, i, NULL);
    assert_int_equal(found_at(0), 0);
    add(100, 100, &entries[3]);
    list.changed = NULL;
    int tries = 0;
    while (found_at(100) != 100)
        assert_true(++tries < 20);
}

static void the_newest_wins_where_entries_are_never_removed(void **state)
{
    (void)state;
    for (size_t i = 0; i < 100; i++) {
        add(i, 0, NULL);
        assert_int_equal(found_at(1), -1); /* a miss goes over the older ones again */
        if (i % 7 == 0 || i > 90)
            assert_int_equal(found_at(0), i);
    }
}

static void a_damaged_list_does_no_harm(void **state)
{
    (void)state;
    for (size_t i = 0; i < 4; i++)
        add(i, i, NULL);
    entries[1].image = (void *)0x10000;
    entries[2].image_size = UINT64_MAX;
    entries[0].next = &entries[3];
    assert_int_equal(found_at(0), 0);
    assert_int_equal(found_at(1) & found_at(2), -1);
    entries[0].next = (void *)0x10000;
    assert_int_equal(found_at(4), -1);
    list.version = 2;
    assert_int_equal(found_at(3), -1);
}

/* Nothing but a name differs between the old code and the new. */
static void an_id_changes_with_the_image(void **state)
{
    (void)state;
    static const size_t sizes[] = {sizeof *images, 40000, sizeof images};
    for (size_t i = 0; i < 2 * ARRAY_LENGTH(sizes); i++) {
        uint8_t section[SECTION_BYTES(1)];
        struct swvi_frames frames = {.begin = (uintptr_t)section};
        write_cie(section, 0);
        write_fde(section, 0, (uintptr_t)code, CALL_STUB_FRAME);
        uint64_t ids[3];
        for (size_t round = 0; round < ARRAY_LENGTH(ids); round++) {
            add(0, 0, NULL);
            write_small_image(images, code, round == 1 ? "second" : "first");
            entries[0].image_size = sizes[i / 2];
            if (i % 2)
                swvi_import_frames(&frames);
            ids[round] = id_at(0);
            assert_int_equal(id_at(0), ids[round]);
            swvi_withdraw_frames(frames.begin);
            unlist_entry(&list, &entries[0]);
        }
        assert_int_not_equal(ids[0], ids[1]);
        assert_int_equal(ids[0], ids[2]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(a_walk_takes_unwind_data_from_a_listed_image, begin),
        cmocka_unit_test_setup(long_lists_are_known_at_once_whichever_end_grows, begin),
        cmocka_unit_test_setup(answers_follow_random_changes, begin),
        cmocka_unit_test_setup(entries_behind_a_known_one_are_found_in_time, begin),
        cmocka_unit_test_setup(the_newest_wins_where_entries_are_never_removed, begin),
        cmocka_unit_test_setup(a_damaged_list_does_no_harm, begin),
        cmocka_unit_test_setup(an_id_changes_with_the_image, begin)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
