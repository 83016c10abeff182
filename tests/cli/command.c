/* stackweave report and export, as a user runs them. */
#include "tests/profile/checks.h"

#include <string.h>
#include <unistd.h>

static struct run last;

/* Returns stdout with each run of spaces as one, so that tests do not depend on column widths. */
static const char *stackweave(int status, const char *arguments)
{
    run_free(&last);
    last = run_command(60, STACKWEAVE_COMMAND " %s", arguments);
    if (last.status != status)
        fail_msg("'%s' exited with %d: %s", arguments, last.status, last.err);
    char *end = last.out;
    for (const char *at = last.out; *at; at++)
        if (*at != ' ' || (end > last.out && end[-1] != ' ' && end[-1] != '\n'))
            *end++ = *at;
    *end = '\0';
    return last.out;
}

static const char *complaint(int status, const char *arguments)
{
    stackweave(status, arguments);
    return last.err;
}

static int set_up(void **state)
{
    return enter_scratch_folder(state) || write_fixture("a.swv");
}

static int tear_down(void **state)
{
    run_free(&last);
    return leave_scratch_folder(state);
}

static void the_header_gives_rate_losses_and_completeness(void **state)
{
    (void)state;
    const char *out = stackweave(0, "report a.swv");
    assert_contains(out, "Samples: 8, for 100 ms of CPU time in 2 threads; the run took 200 ms\n");
    /* 8 samples in 100 ms seen, 3 ms lost and 57 ms unseen. */
    assert_contains(out, "Rate: 50 Hz achieved, 1000 Hz asked (clock: timer)\n");
    assert_contains(out, "Losses: 3 samples lost; 57 ms of CPU time unseen");
    assert_contains(out, "96.0% complete; the rest ended early: 4.0% no unwind data\n");
    assert_contains(out, "20.0% interpreter, 15.0% JIT, 10.0% GC, 55.0% native\n");
    assert_string_equal(last.err, "");
}

static void time_is_split_by_activity(void **state)
{
    (void)state;
    assert_contains(stackweave(0, "report a.swv"),
                    "Function\n"
                    "40.0% 40 ms - - - 40.0 40.0% - - - 40.0 str_gsub (string.gsub) [lua]\n"
                    "35.0% 35 ms 20.0 15.0 - - 85.0% 20.0 15.0 10.0 40.0 parse (app.lua:12)\n"
                    "10.0% 10 ms - - 10.0 - 10.0% - - 10.0 - sweep [lua]\n");
    assert_contains(stackweave(0, "report a.swv --sort total -n 1"),
                    "parse (app.lua:12)\n... and 11 more");
}

static void time_in_an_unread_vm_is_not_called_c(void **state)
{
    (void)state;
    struct swvi_writer *writer = open_writer("unread.swv");
    swv_source_frame f = script("f", "a.lua", 1, 2, 0), leaf = native("leaf", 0);
    ADD(writer, SAMPLE(.weight = 3, .stack_flags = SWV_STACK_VM_UNREAD), f, leaf);
    ADD(writer, SAMPLE(.weight = 1), f, leaf);
    assert_int_equal(swvi_writer_finish(writer, NULL), 0);
    swvi_writer_free(writer);
    stackweave(0, "export unread.swv -o copy.swv");
    const char *out = stackweave(0, "report copy.swv");
    assert_contains(out, "Activity: 75.0% unknown, 25.0% native\n");
    assert_contains(out, "100.0% 4.0 ms - - - 25.0 100.0% - - - 25.0 leaf [lua]\n");
    assert_contains(stackweave(0, "report copy.swv --callers leaf"),
                    "75.0% [VM not yet read]\n25.0% f (a.lua:1) at a.lua:2\n");
}

static void a_span_of_lines_is_shown_as_one(void **state)
{
    (void)state;
    struct swvi_writer *writer = open_writer("span.swv");
    swv_source_frame f = script("f", "app.lua", 1, 3, 0);
    for (f.line_end = 2; f.line_end <= 5; f.line_end++)
        ADD(writer, SAMPLE(.weight = (uint32_t)f.line_end - 1), f);
    assert_int_equal(swvi_writer_finish(writer, NULL), 0);
    swvi_writer_free(writer);
    assert_contains(stackweave(0, "report span.swv --tree --lines"),
                    "40.0% 40.0% f (app.lua:1) at app.lua:3-5\n"
                    "30.0% 30.0% f (app.lua:1) at app.lua:3\n"
                    "30.0% 30.0% f (app.lua:1) at app.lua:3-4\n");
    assert_contains(stackweave(0, "export span.swv --format html"), "\"app.lua\",1,3,5]");
    assert_string_equal(stackweave(0, "export span.swv --format folded"), "f (app.lua:1) 10\n");
}

static void recursion_counts_once(void **state)
{
    (void)state;
    struct swvi_writer *writer = open_writer("recursive.swv");
    swv_source_frame start = native("main", 0), f = native("f", 0), g = native("g", 0);
    ADD(writer, SAMPLE(.weight = 3), start, f, g, f, g, f);
    ADD(writer, SAMPLE(.weight = 1), start, g);
    assert_int_equal(swvi_writer_finish(writer, NULL), 0);
    swvi_writer_free(writer);
    assert_contains(stackweave(0, "report recursive.swv"), "75.0% - - - 75.0 f [lua]\n");
    assert_contains(last.out, "100.0% - - - 100.0 g [lua]\n");
    assert_contains(stackweave(0, "report recursive.swv --callers g"),
                    "100.0% g [lua]\n75.0% f [lua]\n75.0% main [lua]\n25.0% main [lua]\n");
}

static void lines_merge_interpreted_and_compiled_time(void **state)
{
    (void)state;
    assert_contains(
        stackweave(0, "report a.swv --lines"),
        "35.0% 35 ms 20.0 15.0 - - 35.0% 20.0 15.0 - - parse (app.lua:12) at app.lua:15\n");
    assert_contains(stackweave(0, "report a.swv --lines --tree"),
                    "35.0% 35.0% parse (app.lua:12) at app.lua:15\n");
}

static void a_rough_line_is_one_row_and_says_so(void **state)
{
    (void)state;
    struct swvi_writer *writer = open_writer("rough.swv");
    ADD(writer, SAMPLE(0), script("f", "a.lua", 1, 2, 0));
    ADD(writer, SAMPLE(0), script("f", "a.lua", 1, 2, SWV_FRAME_APPROXIMATE));
    /* A quarter is too little to doubt a line. */
    ADD(writer, SAMPLE(.weight = 6), script("g", "a.lua", 4, 5, 0));
    ADD(writer, SAMPLE(.weight = 2), script("g", "a.lua", 4, 5, SWV_FRAME_APPROXIMATE));
    assert_int_equal(swvi_writer_finish(writer, NULL), 0);
    swvi_writer_free(writer);
    assert_contains(stackweave(0, "report rough.swv"),
                    "80.0% g (a.lua:4) at a.lua:5\n"
                    "20.0% 2.0 ms 20.0% f (a.lua:1) at a.lua:2 (approximate)\n");
    assert_contains(stackweave(0, "report rough.swv --tree --lines"),
                    "80.0% 80.0% g (a.lua:4) at a.lua:5\n"
                    "20.0% 20.0% f (a.lua:1) at a.lua:2 (approximate)\n");
}

static void the_tree_has_the_heaviest_branch_first(void **state)
{
    (void)state;
    assert_contains(stackweave(0, "report a.swv --tree --min-percent 10"),
                    "85.0% - main [lua]\n"
                    "85.0% - main chunk (app.lua:0)\n"
                    "85.0% 35.0% parse (app.lua:12)\n"
                    "40.0% 40.0% str_gsub (string.gsub) [lua]\n"
                    "10.0% - luaC_step [lua]\n"
                    "10.0% 10.0% sweep [lua]\n"
                    "11.0% - work [lua]\n"
                    "Branches under 10%");
}

static void a_native_hot_spot_leads_to_its_script_line(void **state)
{
    (void)state;
    assert_contains(stackweave(0, "report a.swv --callers sweep"),
                    "leads to it\n10.0% parse (app.lua:12) at app.lua:16\n");
    assert_contains(stackweave(0, "report a.swv --callers string.gsub"), "at app.lua:14\n");
    assert_contains(stackweave(0, "report a.swv --callers gsub"), "at app.lua:14\n");
    /* A whole name wins over the titles that merely hold it. */
    assert_null(strstr(stackweave(0, "report a.swv --callers main"), "main chunk"));
    assert_contains(complaint(1, "report a.swv --callers absent"), "function named 'absent'");
}

static void native_time_is_charged_to_script_lines(void **state)
{
    (void)state;
    assert_contains(stackweave(0, "report a.swv"),
                    "that it calls\n"
                    "40.0% 40 ms 40.0% parse (app.lua:12) at app.lua:14\n"
                    "35.0% 35 ms 35.0% parse (app.lua:12) at app.lua:15\n"
                    "11.0% 11 ms 11.0% [outside scripts]\n");
    assert_contains(
        stackweave(0, "report a.swv --scripts"),
        "85.0% 85 ms 20.0 15.0 10.0 40.0 85.0% 20.0 15.0 10.0 40.0 parse (app.lua:12)\n");
}

static void an_unplaced_frame_is_not_blamed(void **state)
{
    (void)state;
    struct swvi_writer *writer = open_writer("unplaced.swv");
    ADD(writer, SAMPLE(0), script("f", "a.lua", 1, 2, SWV_FRAME_UNPLACED), native("mprotect", 0));
    assert_int_equal(swvi_writer_finish(writer, NULL), 0);
    swvi_writer_free(writer);
    assert_contains(stackweave(0, "report unplaced.swv --callers mprotect"),
                    "leads to it\n100.0% [native stack, order unknown]\n");
    assert_contains(last.out, "100.0% with VM frames unplaced");
}

static void nor_is_a_frame_that_lost_ones_may_follow(void **state)
{
    (void)state;
    struct swvi_writer *writer = open_writer("lost.swv");
    swv_source_frame f = script("f", "a.lua", 1, 2, 0), leaf = native("mprotect", 0);
    ADD(writer, SAMPLE(.weight = 3), f, leaf);
    ADD(writer, SAMPLE(.stack_flags = SWV_STACK_VM_LOST), f, leaf);
    assert_int_equal(swvi_writer_finish(writer, NULL), 0);
    swvi_writer_free(writer);
    assert_contains(stackweave(0, "report lost.swv --callers mprotect"),
                    "leads to it\n75.0% f (a.lua:1) at a.lua:2\n25.0% [VM frames lost]\n");
}

static void a_branch_of_just_the_least_share_is_shown(void **state)
{
    (void)state;
    struct swvi_writer *writer = open_writer("least.swv");
    ADD(writer, SAMPLE(.weight = 2967), native("heavy", 0));
    ADD(writer, SAMPLE(.weight = 33), native("light", 0));
    assert_int_equal(swvi_writer_finish(writer, NULL), 0);
    swvi_writer_free(writer);
    assert_contains(stackweave(0, "report least.swv --tree --min-percent 1.1"), "1.1% light");
}

static void static_functions_of_one_name_keep_their_own_files(void **state)
{
    (void)state;
    struct swvi_writer *writer = open_writer("static.swv");
    for (int i = 1; i <= 2; i++) {
        swv_source_frame init = native("init", 0);
        init.source = i == 1 ? "a.c" : "b.c";
        init.first_line = 10 * i;
        ADD(writer, SAMPLE(0), init);
    }
    assert_int_equal(swvi_writer_finish(writer, NULL), 0);
    swvi_writer_free(writer);
    assert_contains(stackweave(0, "export static.swv --format speedscope"),
                    "{\"name\":\"init [a.c]\",\"file\":\"a.c\",\"line\":10},"
                    "{\"name\":\"init [b.c]\",\"file\":\"b.c\",\"line\":20}");
}

/* The losses are those of the whole run, and must not be set against a part of its samples. */
static void a_saved_selection_is_still_one(void **state)
{
    (void)state;
    stackweave(0, "export a.swv --thread 101 -o part.swv");
    assert_contains(stackweave(0, "report part.swv"), "4 after filters, for 15 ms");
    assert_contains(last.out, "Rate: 267 Hz achieved");
}

static void a_jit_address_leads_to_its_function(void **state)
{
    (void)state;
    assert_contains(stackweave(0, "report a.swv --addresses"),
                    "0x7000abc0 (JIT) parse (app.lua:12) at app.lua:15\n");
}

static void filters_choose_samples(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"--thread 101", "4 after filters, for 15 ms"},
        {"--thread 'w*'", "4 after filters, for 15 ms"},
        {"--thread worker --thread main", "Samples: 8, for 100 ms"},
        {"--process lua", "Samples: 8, for 100 ms"},
        {"--label route", "2 after filters, for 60 ms"},
        {"--label route=/search", "1 after filters, for 20 ms"},
        {"--label route --label user", "1 after filters, for 40 ms"},
        {"--from 60ms --to 0.085", "2 after filters, for 35 ms"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        char arguments[128];
        snprintf(arguments, sizeof arguments, "report a.swv %s", cases[i][0]);
        assert_contains(stackweave(0, arguments), cases[i][1]);
    }
    assert_contains(complaint(1, "report a.swv --thread x"), "has main (100), worker (101)");
    assert_contains(complaint(1, "report a.swv --label route=/x"), "route=/search");
    assert_contains(complaint(0, "report a.swv --from 1h"), "no sample of a.swv passes");
}

static void names_stay_text(void **state)
{
    (void)state;
    static const char *const commands[] = {"report a.swv", "report a.swv --tree --lines",
                                           "report a.swv --callers '</script>'"};
    for (size_t i = 0; i < ARRAY_LENGTH(commands); i++) {
        assert_contains(stackweave(0, commands[i]),
                        "Command: lua app.lua " HOSTILE_SHOWN(";") "\n");
        assert_contains(last.out, HOSTILE_SHOWN(";") " [lua]\n");
        assert_null(strpbrk(last.out, "\x1b\xff\x9b"));
    }
    assert_null(strpbrk(complaint(1, "report a.swv --label x"), "\x1b\xff\x9b"));
}

static void export_writes_each_file_or_none(void **state)
{
    (void)state;
    assert_string_equal(stackweave(0, "export a.swv --format folded"), fixture_folded);
    stackweave(0, "export a.swv -o b.folded -o b.swv --label route=/search");
    char *text = read_file("b.folded", NULL);
    assert_string_equal(text, "main;main chunk (app.lua:0);parse (app.lua:12) 20\n");
    assert_string_equal(stackweave(0, "export b.swv -f folded -o -"), text);
    free(text);

    assert_contains(complaint(2, "export a.swv -o c.html -o c.svg"), ".speedscope.json");
    assert_int_equal(access("c.html", F_OK), -1);
    assert_contains(complaint(2, "export a.swv -o ./a.swv"), "the recording itself");
    assert_contains(complaint(1, "export a.swv -o none/c.html"), "No such file");
    assert_contains(complaint(1, "export a.swv -f folded >/dev/full"), "No space left");
    assert_contains(complaint(1, "report a.swv >/dev/full"), "No space left");
}

static void a_file_size_limit_is_an_error_not_a_signal(void **state)
{
    (void)state;
    struct run run =
        run_command(60, "ulimit -f 4; " STACKWEAVE_COMMAND " export a.swv -o big.html");
    assert_int_equal(run.status, 1);
    assert_contains(run.err, "cannot write big.html");
    run_free(&run);
}

static void a_cut_file_is_reported_with_a_warning(void **state)
{
    (void)state;
    size_t size;
    char *bytes = read_file("a.swv", &size);
    write_file("cut.swv", bytes, size - 3);
    free(bytes);
    assert_contains(stackweave(0, "report cut.swv"), "Samples: 8,");
    assert_contains(last.err, "warning: cut.swv is cut short");
}

static void mistakes_name_the_choices(void **state)
{
    (void)state;
    assert_contains(complaint(2, "reprot"), "report, export");
    assert_contains(complaint(2, "report --lnies a.swv"),
                    "'--lnies'; the options of report are --lines,");
    assert_contains(complaint(2, "report -z a.swv"), "'-z'");
    assert_contains(complaint(2, "report a.swv --callers"), "--callers needs a value");
    assert_contains(complaint(2, "report a.swv --tree=1"), "--tree takes no value");
    assert_contains(complaint(2, "report a.swv --limit -1"), "whole number");
    assert_contains(complaint(2, "report a.swv --from nan"), "2.5s");
    assert_contains(complaint(2, "report a.swv --from 2 --to 1"), "later than");
    assert_contains(complaint(2, "report"), "needs a recording");
    assert_contains(complaint(2, "export a.swv"), "needs -o");
    assert_contains(complaint(2, "export a.swv -f svg"), "folded, html");
    assert_contains(stackweave(0, "--version"), "stackweave 1.");
    assert_contains(stackweave(0, "--help"), "Examples:");
    assert_contains(stackweave(0, "help export"), "Examples:");
}

static void colour_is_for_terminals_that_want_it(void **state)
{
    (void)state;
    static const char *const settings[] = {"NO_COLOR=", "NO_COLOR=1"};
    for (size_t i = 0; i < ARRAY_LENGTH(settings); i++) {
        struct run run = run_command(60,
                                     "TERM=xterm %s script -qec '" STACKWEAVE_COMMAND
                                     " report a.swv' /dev/null </dev/null",
                                     settings[i]);
        assert_contains(run.out, "str_gsub");
        assert_int_equal(strstr(run.out, "\033[m") != NULL, i == 0);
        run_free(&run);
    }
}

static void the_manual_has_every_option(void **state)
{
    (void)state;
    struct run run =
        run_command(60, "s=" STACKWEAVE_COMMAND
                        "; for c in record report export diff catch doctor; do $s $c --help; done |"
                        " sed -nE 's/^  (-., |    )(--[a-z-]+).*/\\2/p' | while read -r o; do"
                        " sed 's/\\\\//g' " SOURCE_DIR
                        "/cli/stackweave.1 | grep -qe \"$o\" && echo has $o || echo lacks $o;"
                        " done");
    assert_contains(run.out, "has --lines");
    if (strstr(run.out, "lacks"))
        fail_msg("the manual %s", strstr(run.out, "lacks"));
    run_free(&run);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_header_gives_rate_losses_and_completeness),
        cmocka_unit_test(time_is_split_by_activity),
        cmocka_unit_test(time_in_an_unread_vm_is_not_called_c),
        cmocka_unit_test(a_span_of_lines_is_shown_as_one),
        cmocka_unit_test(recursion_counts_once),
        cmocka_unit_test(lines_merge_interpreted_and_compiled_time),
        cmocka_unit_test(a_rough_line_is_one_row_and_says_so),
        cmocka_unit_test(the_tree_has_the_heaviest_branch_first),
        cmocka_unit_test(a_native_hot_spot_leads_to_its_script_line),
        cmocka_unit_test(native_time_is_charged_to_script_lines),
        cmocka_unit_test(an_unplaced_frame_is_not_blamed),
        cmocka_unit_test(nor_is_a_frame_that_lost_ones_may_follow),
        cmocka_unit_test(a_branch_of_just_the_least_share_is_shown),
        cmocka_unit_test(static_functions_of_one_name_keep_their_own_files),
        cmocka_unit_test(a_saved_selection_is_still_one),
        cmocka_unit_test(a_jit_address_leads_to_its_function),
        cmocka_unit_test(filters_choose_samples),
        cmocka_unit_test(names_stay_text),
        cmocka_unit_test(export_writes_each_file_or_none),
        cmocka_unit_test(a_file_size_limit_is_an_error_not_a_signal),
        cmocka_unit_test(a_cut_file_is_reported_with_a_warning),
        cmocka_unit_test(mistakes_name_the_choices),
        cmocka_unit_test(colour_is_for_terminals_that_want_it),
        cmocka_unit_test(the_manual_has_every_option),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
