/* The sample JIT: its results, its stacks, and its stacks as `stackweave record` sees them. */
#include <stdlib.h>
#include <string.h>

#include "examples/jit/toy.h"
#include "tests/jitreg/frames.h"
#include "tests/support/test.h"

static const swv_stack *stack;

static int64_t apply(toy_callback *callback, int64_t x)
{
    return callback(x);
}

static int64_t look(toy_callback *callback, int64_t x)
{
    static char buffer[SWV_CAPTURE_BYTES(128)];
    assert_true(swv_capture(NULL, NULL, buffer, sizeof buffer, &stack) > 0);
    return callback(x);
}

static const struct toy_native natives[] = {{"apply", apply}, {"look", look}, {NULL, NULL}};

static void every_tier_computes_the_same(void **state)
{
    (void)state;
    struct toy *toy = toy_load("t",
                               "def square x x * end\r\n"
                               "def long   x 1 + 2 + 3 + 4 + square end # too long to inline\n"
                               "def twice  x square square end\n"
                               "def main   x long x apply:square - x twice -5000000000 + + end",
                               natives);
    toy->hot = 3;
    toy->lifetime = 5;
    struct toy_function *function = toy_find(toy, "main");
    int compilations = 0;
    for (int64_t x = -20; x < 20; x++) {
        bool was_compiled = function->compiled;
        assert_int_equal(toy_call(function, x),
                         (x + 10) * (x + 10) - x * x + x * x * x * x - 5000000000);
        compilations += function->compiled && !was_compiled;
    }
    assert_int_equal(compilations, 5);
    toy_close(toy);
}

static void a_frame_is_the_same_function_in_every_tier(void **state)
{
    (void)state;
    struct toy *toy = toy_load("t",
                               "def same x end\n"
                               "def inner\n x look:same end\n"
                               "def outer x\n\n inner end\n"
                               "def main x outer end\n",
                               natives);
    struct toy_function *function = toy_find(toy, "main"), *outer = toy_find(toy, "outer");
    for (int round = 0; round < 2; round++) {
        toy_call(function, 1);
        assert_string_equal(vm_frames(stack), "inner(t:2):3 outer(t:4):6 main(t:7):7");
        toy_compile(outer);
        toy_call(function, 1);
        toy_discard(outer);
        assert_string_equal(vm_frames(stack), "inner(t:2):3[i] outer(t:4):6[j] main(t:7):7");
        assert_int_equal(stack->end, SWV_END_ROOT);
        assert_int_equal(stack->flags, 0);
    }
    toy_close(toy);
}

static void a_bad_program_is_refused_with_its_line(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"def main\n x nothing end", "bad.toy:2: unknown word, at 'nothing'"},
        {"def main x main end", "bad.toy:1: unknown word"},
        {"def main\n\n x + end", "bad.toy:3: too few or too many values"},
        {"def main x", "expected end"},
        {"def other x end", "no function is called main"}};
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        write_file("bad.toy", cases[i][0], strlen(cases[i][0]));
        struct run run = run_command(60, EMULATOR " " TOY " bad.toy 1");
        assert_int_equal(run.status, 1);
        assert_contains(run.err, cases[i][1]);
        run_free(&run);
    }
}

/* The share of samples whose line holds these parts in order. */
static double share_of(const char *folded, const char *const *parts)
{
    double all = 0, matching = 0;
    char *text = strdup(folded), *rest = text;
    for (char *line; (line = strsep(&rest, "\n")) && *line;) {
        double weight = strtod(strrchr(line, ' '), NULL);
        for (const char *const *part = parts; *part && line; part++)
            line = strstr(line, *part);
        all += weight;
        matching += line ? weight : 0;
    }
    free(text);
    return matching / all;
}

/* squares.toy frees and recompiles `row` thousands of times while it is sampled. */
static void assert_recorded(const char *program)
{
    if (!HAVE_COMMAND || EMULATED)
        skip_because("the command is not built, or cannot start a program here");
    struct run run =
        run_command(120, "%s record -F 1000 -o toy.folded -- %s %s 500000", STACKWEAVE_COMMAND,
                    program, SOURCE_DIR "/examples/jit/squares.toy");
    assert_int_equal(run.status, 0);
    assert_int_equal(strtoll(run.out, NULL, 10), 2470LL * 500000 * 499999 / 2);
    run_free(&run);
    char *folded = read_file("toy.folded", NULL);
    const char *const whole[] = {"_start;", ";main (", "squares.toy:5);", NULL};
    const char *const compiled[] = {
        ";main (", ";row (", "squares.toy:4)_[j];squares (", ":3)_[i];", "ffi_call", ";sum;", NULL};
    assert_true(share_of(folded, whole) > 0.9);
    assert_true(share_of(folded, compiled) > 0.3);
    free(folded);
}

static void record_sees_it_with_the_shared_library(void **state)
{
    (void)state;
    assert_recorded(TOY);
}

static void record_sees_it_with_its_own_copy(void **state)
{
    (void)state;
    assert_recorded(TOY_STATIC);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_tier_computes_the_same),
        cmocka_unit_test(a_frame_is_the_same_function_in_every_tier),
        cmocka_unit_test(a_bad_program_is_refused_with_its_line),
        cmocka_unit_test(record_sees_it_with_the_shared_library),
        cmocka_unit_test(record_sees_it_with_its_own_copy),
    };
    return toy_weave_interpreter() ||
           cmocka_run_group_tests(tests, enter_scratch_folder, leave_scratch_folder);
}
