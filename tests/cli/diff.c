/* stackweave diff, and several recordings as one, as a user runs them. */
#include "tests/cli/scripts.h"
#include "tests/profile/checks.h"

#define OLD_FORMAT SOURCE_DIR "/tests/profile/recording/data/version-1.0.swv"

static void write_run(const char *path, struct swvi_run run, const char *thread, int samples)
{
    struct swvi_writer *writer;
    assert_int_equal(swvi_writer_open(path, &run, &writer, NULL), 0);
    for (int i = 0; i < samples; i++)
        ADD(writer, SAMPLE(.thread_name = thread), script("serve", "app.lua", 3, 4, 0),
            native("leaf", 0));
    assert_int_equal(swvi_writer_finish(writer, NULL), 0);
    swvi_writer_free(writer);
}

static int set_up(void **state)
{
    if (install_in_scratch_folder(state) != 0)
        return -1;
    write_run("old.swv", (struct swvi_run){.period_ns = 10000000}, "main", 50);
    write_run("new.swv", (struct swvi_run){.period_ns = 1000000}, "other", 1500);
    write_run("wall.swv", (struct swvi_run){.period_ns = 1000000, .wall = true}, "main", 1);
    write_run("bytes.swv", (struct swvi_run){.period_ns = 1, .interval = 64}, "main", 1);
    return 0;
}

static void the_text_and_the_page_are_written(void **state)
{
    (void)state;
    expect_script("stackweave diff ../old.swv ../new.swv -o d.html >text\n"
                  "grep -E '^slower +[+]1.00 s +[+]200% .* 500 ms +1.50 s +leaf' text\n"
                  "grep -q '\"verdicts\"' d.html\n"
                  "stackweave diff ../new.swv ../old.swv --scripts >text\n"
                  "grep -E '^faster +-1.00 s .* serve' text\n"
                  "lacks leaf text\n"
                  "says 0 'No function' stackweave diff ../old.swv ../new.swv --normalize\n");
}

static void mistakes_are_explained_and_lose_nothing(void **state)
{
    (void)state;
    expect_script(
        "cp ../*.swv .\n"
        "says 2 'needs two recordings' stackweave diff old.swv\n"
        "says 2 'stackweave export' stackweave diff old.swv new.swv wall.swv\n"
        "says 2 'only .html' stackweave diff old.swv new.swv -o d.folded\n"
        "ln -s new.swv link.html\n"
        "says 2 'the recording itself' stackweave diff old.swv new.swv -o link.html\n"
        "says 2 'the recording itself' stackweave export old.swv new.swv -o new.swv\n"
        "says 2 'the recording itself' sh -c 'stackweave report old.swv new.swv >>new.swv'\n"
        "cmp new.swv ../new.swv\n"
        "says 1 'cannot write no/d.html' stackweave diff old.swv new.swv -o no/d.html\n"
        "says 1 'cannot open gone.swv' stackweave report old.swv gone.swv\n"
        "says 1 'new.swv: no thread matches' stackweave diff old.swv new.swv --thread main\n"
        "echo kept >d.html\n"
        "for command in 'diff -o d.html' report 'export -o d.html'; do\n"
        "  says 1 'clocks: old.swv has CPU time, but wall.swv has wall time' \\\n"
        "    stackweave $command old.swv wall.swv\n"
        "  says 1 'units: bytes.swv has bytes allocated' stackweave $command bytes.swv new.swv\n"
        "done\n"
        "same kept cat d.html\n");
}

static void recordings_add_up_by_their_time(void **state)
{
    (void)state;
    expect_script("says 0 '1,550, for 2.00 s' stackweave report ../old.swv ../new.swv\n"
                  "stackweave export ../old.swv ../new.swv -o sum.swv\n"
                  "same 'serve (app.lua:3);leaf 2000' stackweave export sum.swv -f folded\n"
                  "says 0 'counts again' stackweave report ../old.swv ../old.swv\n"
                  "head -c 10 ../wall.swv >cut.swv\n"
                  "says 0 'of wall time' stackweave report cut.swv ../wall.swv\n");
}

static void recordings_of_the_first_release_are_taken(void **state)
{
    (void)state;
    expect_script(
        "cp " OLD_FORMAT " a.swv; cp a.swv b.swv\n"
        "stackweave export a.swv -f folded | awk '{ $NF = sprintf(\"%.0f\", 2 * $NF) } 1' >twice\n"
        "stackweave export a.swv b.swv -f folded | diff - twice\n"
        "says 0 'No function' stackweave diff a.swv b.swv\n"
        "says 0 'of wall time' stackweave diff a.swv ../wall.swv -o d.html\n");
}

static void the_windows_of_a_run_add_up_to_their_samples(void **state)
{
    (void)state;
    expect_script("stackweave record --every 100ms -o 'w-%n.swv' -- \\\n"
                  "  sh -c \"$spin; sleep 0.2; $spin\" 2>/dev/null\n"
                  "test -e w-2.swv\n"
                  "sum() { awk '{ n += $NF } END { print n + 0 }'; }\n"
                  "each=$(for w in w-*.swv; do stackweave export $w -f folded; done | sum)\n"
                  "test $each -gt 0\n"
                  "test $(stackweave export w-*.swv -f folded | sum) = $each\n");
}

/* Each function runs for as much CPU time as it is told to. Every line moves, and so does the code.
 */
static void a_rebuilt_program_shows_just_the_function_that_changed(void **state)
{
    (void)state;
    expect_script(
        "build() {\n"
        "  mkdir $1; cd $1\n"
        "  for unit in a:100 b:$2; do\n"
        "    { printf \"$3\"; echo \"void spin(int); static void step(void) { spin(${unit#*:}); "
        "}\"\n"
        "      echo \"void ${unit%:*}(void) { step(); }\"; } >${unit%:*}.c\n"
        "  done\n"
        "  { printf \"$3\"; echo '#include <time.h>'; echo 'void a(void), b(void);'\n"
        "    echo 'void spin(int ms) { clock_t end = clock() + ms * 1000;'\n"
        "    echo '  while (clock() < end) for (volatile int i = 0; i < 100000; i++); }'\n"
        "    echo 'int main(void) { a(); b(); }'; } >main.c\n"
        "  " C_COMPILER " -g -Wl,--build-id $4 main.c -o $1\n"
        "  stackweave record -o ../$1.swv -- ./$1 2>/dev/null; cd ..\n"
        "}\n"
        "build before 100 '' 'a.c b.c'\n"
        "build after 700 '\\n\\n\\n' 'b.c a.c'\n"
        "stackweave diff before.swv after.swv --sort total -n 0 >text\n"
        "grep -E '^slower .*% .* step .b[.]c.' text\n"
        "test $(grep -cE '^(slower|faster) .*( step .a| gone | new )' text) = 0\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_text_and_the_page_are_written),
        cmocka_unit_test(mistakes_are_explained_and_lose_nothing),
        cmocka_unit_test(recordings_add_up_by_their_time),
        cmocka_unit_test(recordings_of_the_first_release_are_taken),
        cmocka_unit_test(the_windows_of_a_run_add_up_to_their_samples),
        cmocka_unit_test(a_rebuilt_program_shows_just_the_function_that_changed),
    };
    return cmocka_run_group_tests(tests, set_up, leave_scratch_folder);
}
