/* The readers of perf maps and jitdumps, on bytes that are made here. */
#include <stdlib.h>
#include <string.h>

#include "jitreg/jitdump.h"
#include "symbols/jit_files/jitdump.h"
#include "symbols/jit_files/perf_map.h"
#include "tests/support/test.h"

#define PID 7
#define WRITTEN 500
#define NOW 1000

static struct swvi_jit_names names;
static char file[1 << 18];
static size_t file_size;

static int start_anew(void **state)
{
    (void)state;
    swvi_jit_names_free(&names);
    swvi_jit_names_init(&names);
    file_size = 0;
    return 0;
}

static void put(const void *bytes, size_t size)
{
    memcpy(file + file_size, bytes, size);
    file_size += size;
}

#define PUT_TEXT(literal) put(literal, sizeof(literal) - 1)

static void read_map_part(struct swvi_map_part part)
{
    FILE *stream = fmemopen(file, file_size, "r");
    swvi_perf_map_read(stream, &part, &names);
    fclose(stream);
}

static void read_map(uint64_t start, bool is_finished)
{
    struct swvi_growth growth = {file_size, {0, WRITTEN}};
    read_map_part((struct swvi_map_part){start, &growth, 1, is_finished});
}

static void read_dump_part(struct swvi_dump_part part)
{
    FILE *stream = fmemopen(file, file_size, "r");
    swvi_jitdump_read(stream, &part, &names);
    fclose(stream);
}

static void read_dump(void)
{
    read_dump_part((struct swvi_dump_part){PID, 10, FOREVER, NOW, .written_ns = WRITTEN});
}

static const char *name_at(uintptr_t address, uint64_t time_ns)
{
    const char *name = swvi_jit_names_find(&names, address, time_ns).name;
    return name ? name : "";
}

static void put_header(uint32_t padding, uint64_t flags)
{
    struct dump_header header = {JITDUMP_MAGIC, 1, sizeof header, 62, padding, PID, 0, flags};
    put(&header, sizeof header);
}

static void put_code(uint64_t time_ns, uint32_t pid, uint64_t start, const char *name)
{
    static const char code[0x100];
    struct dump_code load = {{DUMP_CODE, sizeof load + strlen(name) + 1 + sizeof code, time_ns},
                             .pid = pid,
                             .address = start,
                             .length = sizeof code};
    put(&load, sizeof load);
    put(name, strlen(name) + 1);
    put(code, sizeof code);
}

static void put_move(uint64_t time_ns, uint64_t from, uint64_t to)
{
    struct dump_move move = {{DUMP_MOVE, sizeof move, time_ns},
                             .pid = PID,
                             .old_address = from,
                             .address = to,
                             .length = 0x100};
    put(&move, sizeof move);
}

/* Line 5 from offset 0x10 on, and line 6 from 0x20 on. */
static void put_lines(uint64_t start, uint64_t bias)
{
    struct dump_lines lines = {
        {DUMP_LINES, sizeof lines + 2 * sizeof(struct dump_line) + 6, 10}, start, 2};
    put(&lines, sizeof lines);
    put(&(struct dump_line){start + bias + 0x10, 5, 0}, sizeof(struct dump_line));
    put("a.c", 4);
    put(&(struct dump_line){start + bias + 0x20, 6, 0}, sizeof(struct dump_line));
    put("\xff", 2);
}

static void the_spellings_of_a_line_read_the_same(void **state)
{
    (void)state;
    PUT_TEXT("1a00 1f f (int)\n0x2a00 0X1F f (int)\r\n  0000000000003A00\t1f \t f (int) \n"
             "\0\0\0004a00 1f f (int)\n5a00 1f f (int)");
    read_map(0, true);
    for (uintptr_t start = 0x1a00; start <= 0x5a00; start += 0x1000) {
        assert_string_equal(name_at(start - 1, 0), "");
        assert_string_equal(name_at(start, 0), "f (int)");
        assert_string_equal(name_at(start + 0x1e, 0), "f (int)");
        assert_string_equal(name_at(start + 0x1f, 0), "");
    }
}

static void a_damaged_line_costs_only_itself(void **state)
{
    (void)state;
    PUT_TEXT("\n1000\n1000 10\n1000 10 \n1000 0 x\n1000 -10 x\n-1000 10 x\n1000 10x x\nz 10 x\n"
             "1000 10 x\0y\n10000000000001000 10 x\n1000 ffffffffffffffff x\n1 fffffffff x\n"
             "1000 10 ");
    memset(file + file_size, 'x', 1 << 17);
    file_size += 1 << 17;
    PUT_TEXT("\n1000 10 good\n");
    read_map(0, true);
    assert_int_equal(names.untimed.count, 1);
    assert_string_equal(name_at(0x1000, 0), "good");
}

static void a_line_that_may_be_cut_is_left_out(void **state)
{
    PUT_TEXT("1000 10 whole\n2000 10 hal");
    read_map(0, false);
    assert_string_equal(name_at(0x1000, 0), "whole");
    assert_string_equal(name_at(0x2000, 0), "");

    start_anew(state);
    memset(file, '\n', file_size = 4096 - 11);
    PUT_TEXT("2000 10 hal");
    read_map(0, true);
    assert_string_equal(name_at(0x2000, 0), "");

    for (uint64_t start = 1; start <= 12; start++) {
        start_anew(state);
        PUT_TEXT("12000 10 ab\n3000 10 new\n");
        read_map(start, true);
        assert_int_equal(names.untimed.count, 1);
        assert_string_equal(name_at(0x3000, 0), "new");
    }
}

static void of_several_names_only_the_last_is_known_once_it_is_written(void **state)
{
    (void)state;
    PUT_TEXT("1000 20 a\n2000 10 c\n1010 20 b\n2000 10 c\n3000 10 d\n");
    struct swvi_growth growth[] = {{20, {0, 100}}, {file_size, {200, 300}}};
    read_map_part((struct swvi_map_part){0, growth, 2, true});
    assert_string_equal(name_at(0x1000, 150), "a");
    assert_string_equal(name_at(0x1010, 150), "");
    assert_string_equal(name_at(0x1010, 299), "");
    assert_int_equal(swvi_jit_names_find(&names, 0x1010, 0).until_ns, 300);
    assert_string_equal(name_at(0x1010, 300), "b");
    assert_string_equal(name_at(0x2000, 0), "c");
    assert_false(swvi_jit_names_find(&names, 0x2000, 0).is_from_later);
    assert_true(swvi_jit_names_find(&names, 0x3000, 199).is_from_later);
    assert_false(swvi_jit_names_find(&names, 0x3000, 200).is_from_later);

    swvi_jit_names_note_run(&names, 0x2000, 199);
    swvi_jit_names_note_run(&names, 0x3000, 200);
    assert_false(swvi_jit_names_find(&names, 0x3000, 200).is_from_later);
    swvi_jit_names_note_run(&names, 0x3000, 199);
    assert_true(swvi_jit_names_find(&names, 0x1020, 299).is_from_later);
    assert_false(swvi_jit_names_find(&names, 0x1020, 300).is_from_later);
    assert_false(swvi_jit_names_find(&names, 0x1000, 50).is_from_later);
}

static void tiers_are_taken_out_of_names(void **state)
{
    (void)state;
    PUT_TEXT("1 1 LazyCompile:~f a.js:1\n2 1 JS:*'f a.js:1\n3 1 A::f()[QuickJitted]\n"
             "4 1 JS:f-3-liftoff\n5 1 operator:*x\n6 1 JS:*\n7 1 JS:o+f\n8 1 JS:of\n");
    read_map(0, true);
    const char *expected[] = {"LazyCompile:f a.js:1", "JS:f a.js:1", "A::f()", "JS:f-3",
                              "operator:*x",          "JS:*",        "JS:f",   "JS:of"};
    for (size_t i = 0; i < ARRAY_LENGTH(expected); i++)
        assert_string_equal(name_at(i + 1, 0), expected[i]);
}

static void a_dump_has_times_lines_and_moves(void **state)
{
    for (uint64_t bias = 0; bias <= 0x40; bias += 0x40) {
        start_anew(state);
        put_header(bias ? 0xdeadbeef : 0, 0);
        put_lines(0x1000, bias);
        put_code(100, PID, 0x1000, "f");
        put(&(struct dump_record){99, 16, 0}, 16);
        put_move(200, 0x1000, 0x2000);
        put_code(300, PID, 0x1000, "g");
        read_dump();
        assert_string_equal(name_at(0x1000, 99), "");
        assert_string_equal(name_at(0x10ff, 100), "f");
        assert_string_equal(name_at(0x1000, 200), "");
        assert_string_equal(name_at(0x1000, 300), "g");
        assert_string_equal(name_at(0x2000, 199), "");
        assert_string_equal(name_at(0x2000, FOREVER), "f");
        assert_int_equal(swvi_jit_names_find(&names, 0x100f, 100).line, 0);
        assert_int_equal(swvi_jit_names_find(&names, 0x101f, 100).line, 5);
        assert_int_equal(swvi_jit_names_find(&names, 0x2020, 200).line, 6);
        assert_string_equal(swvi_jit_names_find(&names, 0x2020, 200).source, "a.c");
        assert_int_equal(swvi_jit_names_find(&names, 0x1020, 300).line, 0);
    }
}

static void a_damaged_table_of_lines_costs_only_itself(void **state)
{
    /* In the source's name, and in the high bytes of the second address. */
    static const size_t from_end[] = {21, 12};
    for (size_t i = 0; i < ARRAY_LENGTH(from_end); i++) {
        start_anew(state);
        put_header(0, 0);
        put_lines(0x1000, 0);
        file[file_size - from_end[i]] = 3;
        put_code(100, PID, 0x1000, "f");
        read_dump();
        assert_string_equal(name_at(0x1020, 100), "f");
        assert_int_equal(swvi_jit_names_find(&names, 0x1020, 100).line, 0);
    }
}

static void records_of_other_processes_and_times_do_not_count(void **state)
{
    (void)state;
    put_header(0, 0);
    put_code(9, PID, 0x1000, "stale");
    put_code(100, PID + 1, 0x2000, "a child's");
    put_code(200, PID, 0x3000, "after the fork");
    put_code(199, PID, 0x4000, "ours");
    read_dump_part((struct swvi_dump_part){PID, 10, 200, .now_ns = NOW});
    for (uintptr_t start = 0x1000; start <= 0x4000; start += 0x1000)
        assert_string_equal(name_at(start, FOREVER), start == 0x4000 ? "ours" : "");
}

static void a_dump_on_another_clock_counts_as_a_map(void **state)
{
    for (uint64_t flags = 0; flags <= DUMP_TIMES_ARE_CYCLES; flags++) {
        start_anew(state);
        uint64_t time = flags ? 100 : NOW + 1;
        put_header(0, flags);
        put_code(time, PID, 0x1000, "f");
        put_code(time, PID, 0x2000, "old");
        put_code(time + 1, PID, 0x2000, "new");
        read_dump();
        assert_string_equal(name_at(0x1000, 20), "f");
        assert_string_equal(name_at(0x2000, WRITTEN - 1), "");
        assert_string_equal(name_at(0x2000, WRITTEN), "new");
    }
}

static void a_dump_that_is_cut_anywhere_gives_no_half_name(void **state)
{
    for (size_t size = 1, whole = SIZE_MAX; size <= whole; size++) {
        start_anew(state);
        put_header(0, 0);
        put_lines(0x1000, 0);
        size_t name_end = file_size + sizeof(struct dump_code) + sizeof "function";
        put_code(100, PID, 0x1000, "function");
        whole = file_size;
        file_size = size;
        read_dump();
        assert_string_equal(name_at(0x1000, 100), size < name_end ? "" : "function");
    }
}

/* A plain list of pieces is the reference. */
static void the_store_finds_the_latest_piece_of_each_time(void **state)
{
    (void)state;
    struct swvi_named_code pieces[200];
    uint64_t ends[200], seed = 1;
    for (size_t count = 0; count < ARRAY_LENGTH(pieces);) {
        uintptr_t start = 1 + next_random(&seed) % 30;
        pieces[count] = (struct swvi_named_code){start, start + 1 + next_random(&seed) % 4,
                                                 next_random(&seed) % 50, .data = &ends[count]};
        swvi_generated_add(&names.timed, &pieces[count]);
        ends[count] = count % 3 ? FOREVER : pieces[count].from_ns + next_random(&seed) % 9;
        swvi_generated_end(&names.timed, start, ends[count++]);
        uintptr_t address = next_random(&seed) % 35;
        const struct swvi_named_code *found = NULL;
        for (uint64_t time = 0, until = 0; time < 60; time++) {
            const struct swvi_named_code *latest = NULL;
            for (const struct swvi_named_code *each = pieces; each < pieces + count; each++)
                if (each->start <= address && address < each->end && each->from_ns <= time &&
                    (!latest || each->from_ns >= latest->from_ns))
                    latest = each;
            if (time >= until)
                found = swvi_generated_find(&names.timed, address, time, &until);
            assert_ptr_equal(found ? found->data : NULL,
                             latest && time < ends[latest - pieces] ? latest->data : NULL);
        }
    }
}

static void generate_file(uint64_t *seed, bool is_dump)
{
    if (is_dump)
        put_header(next_random(seed) % 2 ? 0xdeadbeef : 0, next_random(seed) % 4 == 0);
    for (int i = 0; i < 8; i++) {
        uint64_t start = 0x1000 + next_random(seed) % 8 * 0x80, time = next_random(seed) % 1200;
        if (!is_dump)
            file_size += (size_t)sprintf(file + file_size, "%" PRIx64 " 100 JS:*f%d\n", start, i);
        else if (i % 4 == 0)
            put_lines(start, 0);
        else if (i % 4 == 3)
            put_move(time, start, start ^ 0x100);
        else
            put_code(time, PID, start, i % 2 ? "_ZN1a1fEv" : "JS:*f");
    }
}

/* Sanitizers judge this too. FUZZ_ROUNDS asks for a longer run. */
static void damaged_files_do_no_harm(void **state)
{
    const char *asked = getenv("FUZZ_ROUNDS");
    uint64_t seed = 1, rounds = asked ? strtoull(asked, NULL, 10) : 4000, named = 0;
    for (uint64_t round = 0; round < rounds; round++) {
        start_anew(state);
        generate_file(&seed, round % 2);
        for (uint64_t count = next_random(&seed) % 12; count; count--) {
            size_t at = next_random(&seed) % (file_size - 8), length = 1 + next_random(&seed) % 8;
            if (count % 3)
                memset(file + at, (int)(next_random(&seed) % 3 ? next_random(&seed) : 0xff),
                       count % 2 ? 1 : length);
            else
                memmove(file + at, file + next_random(&seed) % (file_size - 8), length);
        }
        file_size -= round % 5 ? 0 : next_random(&seed) % file_size;
        if (round % 2)
            read_dump();
        else
            read_map(round % 3 ? 0 : next_random(&seed) % file_size, round % 4);
        assert_false(names.pool.exhausted);
        for (uintptr_t address = 0x1000; address < 0x1500; address += 0x50) {
            for (uint64_t time = 0; time != FOREVER;) {
                struct swvi_jit_answer answer = swvi_jit_names_find(&names, address, time);
                assert_true(answer.until_ns > time);
                assert_true(!answer.source || strlen(answer.source) < file_size);
                named += answer.name && *answer.name;
                time = answer.until_ns;
            }
        }
    }
    assert_true(named > rounds);
}

#define TEST(name) cmocka_unit_test_setup(name, start_anew)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_spellings_of_a_line_read_the_same),
        TEST(a_damaged_line_costs_only_itself),
        TEST(a_line_that_may_be_cut_is_left_out),
        TEST(of_several_names_only_the_last_is_known_once_it_is_written),
        TEST(tiers_are_taken_out_of_names),
        TEST(a_dump_has_times_lines_and_moves),
        TEST(a_damaged_table_of_lines_costs_only_itself),
        TEST(records_of_other_processes_and_times_do_not_count),
        TEST(a_dump_on_another_clock_counts_as_a_map),
        TEST(a_dump_that_is_cut_anywhere_gives_no_half_name),
        TEST(the_store_finds_the_latest_piece_of_each_time),
        TEST(damaged_files_do_no_harm),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
