/*
 * The frozen format. Each file in data/ was written by `test_profile_format FILE` of its version,
 * and never changes. The numbers here are docs/recording-format.md's.
 */
#include "profile/recording/recording.h"
#include "tests/profile/checks.h"

#include <inttypes.h>
#include <string.h>
#include <zlib.h>

#define FROZEN(version) SOURCE_DIR "/tests/profile/recording/data/version-" version ".swv"

/* The second Naming replaces the first. It begins after one sample, and ends before another. */
static void add_late_names(struct swvi_writer *writer)
{
    static const swv_source_frame frames[] = {{.name = "leaf"},
                                              {.name = "@",
                                               .pc = 0x70,
                                               .flags = SWV_FRAME_NO_SYMBOL,
                                               .kind = SWV_KIND_JIT,
                                               .instance = 3}};
    for (uint64_t time_ns = 9200; time_ns <= 9600; time_ns += 100)
        swvi_writer_add(writer, &SAMPLE(200, 200, .time_ns = time_ns, .end = SWV_END_ROOT,
                                        .frames = frames, .frame_count = 2));
    swvi_writer_name_late(writer, &frames[1], 9000, &(struct swvi_named_time){9900, frames[0]}, 1);
    const struct swvi_named_time times[] = {
        {9400, {.name = "p"}}, {9450, frames[1]}, {9600, {.name = "q"}}};
    swvi_writer_name_late(writer, &frames[1], 9300, times, ARRAY_LENGTH(times));
}

static struct swvi_source_file find_source(const swv_source_frame *frame, void *user)
{
    (void)frame, (void)user;
    return (struct swvi_source_file){"/srv/c.lua", 0x89abcdef, true};
}

static void add_what_1_1_added(struct swvi_writer *writer)
{
    static const swv_source_frame frame = {.name = "g",
                                           .source = "c.lua",
                                           .line = 21,
                                           .first_line = 20,
                                           .flags = SWV_FRAME_NAME_HINT,
                                           .kind = SWV_KIND_INTERPRETED,
                                           .definition = 0xfedcba9876543210,
                                           .instance = 77,
                                           .line_end = 25};
    swvi_writer_add(writer, &SAMPLE(200, 200, .time_ns = 9100, .stack_flags = SWV_STACK_VM_UNREAD,
                                    .end = SWV_END_ROOT, .frames = &frame, .frame_count = 1,
                                    .find_source = find_source));
    add_late_names(writer);
}

/* Every field has a value that no other has, so two cannot change places unnoticed. */
static void add_everything(struct swvi_writer *writer)
{
    static const swv_module module = {.start = 0x7f0000001000,
                                      .end = 0x7f0000009000,
                                      .bias = 0x7f0000000000,
                                      .path = "/bin/lua",
                                      .build_id = (const uint8_t *)"\x01\xab",
                                      .build_id_size = 2};
    static const struct swvi_label labels[] = {{"route", "/\xff\n"}, {"empty", ""}};
    static const swv_source_frame frames[] = {
        {.name = "sweep",
         .vm_name = "gc",
         .source = "lgc.c",
         .module = &module,
         .pc = 0x7f0000002345,
         .line = 820,
         .first_line = 800,
         .flags = SWV_FRAME_EXACT_PC | SWV_FRAME_INTERRUPTED | SWV_FRAME_PHYSICAL |
                  SWV_FRAME_VM_INTERNAL,
         .trust = SWV_TRUST_CONTEXT},
        {.name = "lua+0x3000",
         .module = &module,
         .pc = 0x7f0000003001,
         .flags = SWV_FRAME_NO_SYMBOL | SWV_FRAME_RESTORED,
         .trust = SWV_TRUST_UNWIND_DATA},
        {.name = "[tail calls]", .flags = SWV_FRAME_TAIL_GAP, .trust = SWV_TRUST_CALL_SITE},
        {.name = "M.f",
         .source = "a.lua",
         .pc = 0x5000,
         .line = 14,
         .first_line = 12,
         .flags = SWV_FRAME_NAME_HINT | SWV_FRAME_NAME_DEFINED | SWV_FRAME_SOURCE_FILE |
                  SWV_FRAME_INLINED | SWV_FRAME_APPROXIMATE,
         .kind = SWV_KIND_JIT,
         .trust = SWV_TRUST_REGISTERED,
         .tier = 9},
        {.pc = 0x6000,
         .flags = SWV_FRAME_PHYSICAL | SWV_FRAME_SIGNAL,
         .trust = SWV_TRUST_FRAME_POINTER},
        {.name = "dead", .flags = SWV_FRAME_SCANNED, .trust = SWV_TRUST_SCAN},
        {.source = "b.lua",
         .flags = SWV_FRAME_UNPLACED | SWV_FRAME_TAIL_CALLED,
         .kind = SWV_KIND_INTERPRETED,
         .trust = SWV_TRUST_VM},
    };
    swvi_writer_add(writer, &SAMPLE(100, 101, "sh", "old", 7000, .weight = UINT32_MAX,
                                    .stack_flags = SWV_STACK_VM_TRIMMED | SWV_STACK_VM_LOST,
                                    .end = SWV_END_DEPTH, .activity = SWV_ACTIVITY_GC,
                                    .labels = labels, .label_count = 2, .frames = frames,
                                    .frame_count = ARRAY_LENGTH(frames)));
    swvi_writer_flush(writer, NULL);
    /* Back in time, then a thread that is renamed, and one of another process. */
    swvi_writer_add(writer, &SAMPLE(100, 102, "sh", "other", 6000, .end = SWV_END_ROOT,
                                    .frames = &frames[3], .frame_count = 2));
    swvi_writer_add(writer,
                    &SAMPLE(100, 101, "lua", "new", 8000, .end = SWV_END_ROOT, .labels = &labels[1],
                            .label_count = 1, .frames = frames, .frame_count = 1));
    for (int end = SWV_END_NO_UNWIND_DATA; end <= SWV_END_UNKNOWN; end++)
        swvi_writer_add(writer, &SAMPLE(200, 200, .time_ns = 9000 + end, .end = end,
                                        .activity = end % ACTIVITY_UNKNOWN));
    add_what_1_1_added(writer);
    swvi_writer_note(writer, "A note.");
    swvi_writer_set_run(writer, &(struct swvi_run){.command = "lua a.lua",
                                                   .clock = "wall time",
                                                   .wall = true,
                                                   .period_ns = 250,
                                                   .start_ns = 5000,
                                                   .start_unix_ns = 1700000000000000000,
                                                   .duration_ns = 4100,
                                                   .lost = 33,
                                                   .unseen_ns = 57,
                                                   .filtered = true});
}

static int write_everything(const char *path)
{
    struct swvi_writer *writer;
    if (swvi_writer_open(path, &(struct swvi_run){.period_ns = 1}, &writer, NULL) < 0)
        return 1;
    add_everything(writer);
    int result = swvi_writer_finish(writer, NULL);
    swvi_writer_free(writer);
    return result < 0;
}

#define SWEEP                                                                    \
    "  sweep|gc|lgc.c:800 flags 0, line 820 flags 213 kind 0 trust 1 tier 0 pc " \
    "7f0000002345 in /bin/lua 01ab 7f0000001000-7f0000009000 bias 7f0000000000\n"
#define JIT_AND_SIGNAL                                                              \
    "  M.f||a.lua:12 flags 80c00, line 14 flags a0 kind 2 trust 3 tier 9 pc 5000\n" \
    "  ||:0 flags 0, line 0 flags 14 kind 0 trust 5 tier 0 pc 6000\n"

/* clang-format off */
static const char everything[] =
    "lua a.lua|wall time wall 1 period 250 start 5000 unix 1700000000000000000 duration 4100 "
    "lost 33 unseen 57 filtered 1\n"
    "A note.\n"
    "6000 100/102 lua|other weight 1 activity 0 end 1 flags 0\n"
    JIT_AND_SIGNAL
    "7000 100/101 lua|new weight 4294967295 activity 3 end 2 flags f route=/\xff\n empty=\n"
    SWEEP
    "  lua+0x3000||:0 flags 40000, line 0 flags 10000 kind 0 trust 2 tier 0 pc 7f0000003001 "
    "in /bin/lua 01ab 7f0000001000-7f0000009000 bias 7f0000000000\n"
    "  [tail calls]||:0 flags 20000, line 0 flags 0 kind 0 trust 4 tier 0 pc 0\n"
    JIT_AND_SIGNAL
    "  dead||:0 flags 0, line 0 flags 8 kind 0 trust 6 tier 0 pc 0\n"
    "  ||b.lua:0 flags 0, line 0 flags 140 kind 1 trust 7 tier 0 pc 0\n"
    "8000 100/101 lua|new weight 1 activity 0 end 1 flags 0 empty=\n"
    SWEEP
    "9003 200/200 | weight 1 activity 3 end 3 flags 0\n"
    "9004 200/200 | weight 1 activity 4 end 4 flags 0\n"
    "9005 200/200 | weight 1 activity 0 end 5 flags 0\n"
    "9006 200/200 | weight 1 activity 1 end 6 flags 0\n"
    "9007 200/200 | weight 1 activity 2 end 7 flags 0\n"
    "9008 200/200 | weight 1 activity 3 end 8 flags 0\n"
    "9009 200/200 | weight 1 activity 4 end 9 flags 0\n";

#define PLAIN "||:0 flags 0, line 0 flags 0 kind 0 trust 0 tier 0 pc 0\n"
#define LEAF_AT(time) time " 200/200 | weight 1 activity 0 end 1 flags 0\n  leaf" PLAIN
#define UNNAMED \
    "  @||:0 flags 40000, line 0 flags 0 kind 2 trust 0 tier 0 pc 70 " \
    "definition 0 instance 3 to line 0\n"

/* The writer numbers instances anew, and the reader does not take this activity for native. */
static const char added_in_1_1[] =
    "9100 200/200 | weight 1 activity 5 end 1 flags 10\n"
    "  g||c.lua:20 flags 400, line 21 flags 0 kind 1 trust 0 tier 0 pc 0 "
    "definition fedcba9876543210 instance 1 to line 25 file /srv/c.lua 89abcdef newer 1\n"
    LEAF_AT("9200") UNNAMED
    LEAF_AT("9300") "  p" PLAIN
    LEAF_AT("9400") UNNAMED
    LEAF_AT("9500") "  q" PLAIN
    LEAF_AT("9600") UNNAMED;
/* clang-format on */

static void print_frame(FILE *out, const swv_profile *profile, const struct frame *frame)
{
    const struct function *function = function_at(profile, frame->function);
    const struct module *module = module_at(profile, function->module);
    fprintf(out, "  %s|%s|%s:%u flags %x, line %u flags %x kind %u trust %u tier %u pc %" PRIx64,
            string_at(profile, function->name), string_at(profile, function->vm_name),
            string_at(profile, function->source), function->first_line, function->flags,
            frame->line, frame->flags, frame->kind, frame->trust, frame->tier, frame->pc);
    if (function->definition || function->instance || frame->line_end)
        fprintf(out, " definition %" PRIx64 " instance %u to line %u", function->definition,
                function->instance, frame->line_end);
    if (function->path)
        fprintf(out, " file %s %x newer %u", string_at(profile, function->path), function->text_crc,
                function->is_text_newer);
    if (function->module)
        fprintf(out, " in %s %s %" PRIx64 "-%" PRIx64 " bias %" PRIx64,
                string_at(profile, module->path), string_at(profile, module->build_id),
                module->start, module->end, module->bias);
    fputc('\n', out);
}

static void print_sample(FILE *out, const swv_profile *profile, const struct sample *sample)
{
    const struct thread *thread = thread_at(profile, sample->thread);
    const struct stack *stack = stack_at(profile, sample->stack);
    fprintf(out, "%" PRIu64 " %u/%u %s|%s weight %u activity %d end %u flags %x", sample->time_ns,
            thread->pid, thread->tid, string_at(profile, thread->process_name),
            string_at(profile, thread->name), sample->weight, sample->activity, stack->end,
            stack->flags);
    for (uint32_t i = sample->labels; i; i = label_at(profile, i)->rest)
        fprintf(out, " %s=%s", string_at(profile, label_at(profile, i)->key),
                string_at(profile, label_at(profile, i)->value));
    fputc('\n', out);
    for (; stack->parent; stack = stack_at(profile, stack->parent))
        print_frame(out, profile, frame_at(profile, stack->frame));
}

static void assert_holds_everything(const char *path, int minor_version)
{
    swv_profile *profile;
    assert_int_equal(swv_profile_open(path, &profile, NULL), 0);
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    const struct run_facts *run = &profile->run;
    fprintf(out,
            "%s|%s wall %u period %" PRIu64 " start %" PRIu64 " unix %" PRIu64 " duration %" PRIu64
            " lost %" PRIu64 " unseen %" PRIu64 " filtered %u\n",
            string_at(profile, run->command), string_at(profile, run->clock), run->wall,
            run->period_ns, run->start_ns, run->start_unix_ns, run->duration_ns, run->lost,
            run->unseen_ns, run->filtered);
    for (uint32_t i = 1; i < count_of(profile, NOTES); i++)
        fprintf(out, "%s\n", string_at(profile, note_at(profile, i)->text));
    for (uint32_t i = 1; i < count_of(profile, SAMPLES); i++)
        print_sample(out, profile, sample_at(profile, i));
    assert_int_equal(fclose(out), 0);
    char expected[sizeof everything + sizeof added_in_1_1];
    stpcpy(stpcpy(expected, everything), minor_version ? added_in_1_1 : "");
    assert_string_equal(text, expected);
    assert_int_equal(profile->minor_version, minor_version);
    free(text);
    swv_profile_destroy(profile);
}

static void the_frozen_files_give_all_that_was_put_in(void **state)
{
    (void)state;
    assert_holds_everything(FROZEN("1.0"), 0);
    assert_holds_everything(FROZEN("1.1"), 1);
}

static void so_do_a_new_file_and_a_copy(void **state)
{
    (void)state;
    assert_int_equal(write_everything("new.swv"), 0);
    assert_holds_everything("new.swv", 1);
    for (int minor = 0; minor <= 1; minor++) {
        swv_profile *profile;
        assert_int_equal(swv_profile_open(minor ? FROZEN("1.1") : FROZEN("1.0"), &profile, NULL),
                         0);
        assert_int_equal(swv_profile_save(profile, "copy.swv", NULL, NULL), 0);
        assert_holds_everything("copy.swv", minor);
        swv_profile_destroy(profile);
    }
}

static uint64_t leb128(const uint8_t **at)
{
    uint64_t value = 0;
    for (int shift = 0;; shift += 7) {
        value |= (uint64_t)(**at & 0x7f) << shift;
        if (*(*at)++ < 0x80)
            return value;
    }
}

/* Another reader, which knows only the page: a line a record, with $ before each string's text. */
static char *list_records(const uint8_t *file, size_t file_size)
{
    /* By tag, a bit for each field that is a string. */
    static const unsigned string_fields[15] = {
        [2] = 0x3, [3] = 0x23, [7] = 0xc, [8] = 0x3, [9] = 0x1, [10] = 0x6};
    char strings[64][16] = {""}, *text;
    size_t string_count = 1, size;
    FILE *out = open_memstream(&text, &size);
    assert_memory_equal(file, "\x89\x53\x57\x56\x0d\x0a\x1a\x0a\x01", 9);
    for (const uint8_t *at = file + 10, *end; at < file + file_size; at = end) {
        uint64_t crc = crc32_z(0, file, (size_t)(at - file));
        uint64_t tag = leb128(&at), length = leb128(&at);
        end = at + length;
        assert_in_range(tag, 1, 14);
        fprintf(out, "\n%" PRIu64 ":", tag);
        if (tag == 1)
            snprintf(strings[string_count++], sizeof *strings, "%.*s", (int)length, at);
        else if (tag == 12)
            assert_int_equal(leb128(&at), crc);
        else if (tag == 13)
            fwrite(at, 1, length, out);
        for (unsigned field = 0; tag > 1 && tag != 12 && tag != 13 && at < end; field++) {
            if (string_fields[tag] >> field & 1)
                fprintf(out, " $%s", strings[leb128(&at)]);
            else
                fprintf(out, " %" PRIu64, leb128(&at));
        }
    }
    assert_int_equal(fclose(out), 0);
    return text;
}

/* One record of each kind, with all its fields, which were counted by the page's rules. */
static void the_frozen_file_is_as_the_page_says(void **state)
{
    (void)state;
    static const char *const records[] = {
        "\n2: $/bin/lua $01ab 139637976731648 139637976764416 139637976727552\n",
        "\n3: $sweep $lgc.c 800 1 0 $gc\n",
        "\n3: $M.f $a.lua 12 0 527360\n",
        "\n4: 4 14 160 2 3 20480 9\n",
        "\n5: 2 15\n6: 1 7 1 2 3 4 5 6 7\n",
        "\n7: 100 101 $old $sh\n",
        "\n8: $empty\n8: $route $/\xff\n 1\n",
        "\n9: $A note.\n",
        "\n10: 250 $lua a.lua $wall time 1 5000 1700000000000000000 4100 33 57 1\n",
        "\n11: 1 8 14000 3 4294967294 2\n12:\n",
        "\n11: 2 11 1999\n",
        "\n12:\n13:swv end\n",
    };
    size_t size;
    char *file = read_file(FROZEN("1.0"), &size), *text = list_records((uint8_t *)file, size);
    for (size_t i = 0; i < ARRAY_LENGTH(records); i++)
        assert_contains(text, records[i]);
    free(text);
    free(file);
}

static void so_are_the_additions_of_1_1(void **state)
{
    (void)state;
    size_t size;
    char *file = read_file(FROZEN("1.1"), &size), *text = list_records((uint8_t *)file, size);
    assert_int_equal(file[9], 1);
    assert_contains(text, "\n3: $g $c.lua 20 0 1024 $ 18364758544493064720 1 22 2309737967 1\n");
    assert_contains(text, " 21 0 1 0 0 0 25\n5: 1 16\n");
    assert_contains(text, "\n14: 9 9300 3 100 11 50 0 150 12\n");
    free(text);
    free(file);
}

int main(int argc, char **argv)
{
    if (argc > 1)
        return write_everything(argv[1]);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_frozen_files_give_all_that_was_put_in),
        cmocka_unit_test(so_do_a_new_file_and_a_copy),
        cmocka_unit_test(the_frozen_file_is_as_the_page_says),
        cmocka_unit_test(so_are_the_additions_of_1_1),
    };
    return cmocka_run_group_tests(tests, enter_scratch_folder, leave_scratch_folder);
}
