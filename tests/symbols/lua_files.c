/* Where and when the resolver looks for a script's text. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <ucontext.h>
#include <unistd.h>

#include "symbols/process.h"
#include "tests/symbols/lua_fixture.h"
#include "weave/sample.h"

/* Each has a function on line 2. The last differs from the first in its name alone. */
#define OLD "\nfunction old()\nreturn first\nend\n"
#define NEW "\nfunction new()\nreturn second\nend\n"
#define RENAMED "\nfunction renamed()\nreturn first\nend\n"

static int looks;

int __real_stat(const char *path, struct stat *status);
int __wrap_stat(const char *path, struct stat *status);

int __wrap_stat(const char *path, struct stat *status)
{
    looks++;
    return __real_stat(path, status);
}

static void put(const char *path, const char *text)
{
    write_file(path, text, strlen(text));
}

static const char *name_in(struct swvi_process *process, const char *source, const char *loaded)
{
    return name_of(process, lua_frame(source, loaded, 2));
}

static void what_is_no_script_gives_no_name(void **state)
{
    (void)state;
    put("app.lua", OLD);
    put("compiled.lua", "\033Lua" OLD);
    shell("mkfifo pipe.lua && mkdir folder.lua && ln -s loop.lua loop.lua && touch empty.lua && "
          "cp app.lua huge.lua && truncate -s 17M huge.lua");
    struct swvi_process *process = start_process(getpid());
    assert_string_equal(name_in(process, "app.lua", OLD), "old");
    char too_long[2 * PATH_MAX] = "";
    memset(too_long, 'x', sizeof too_long - 1);
    const char *const others[] = {"absent.lua", "pipe.lua",  "folder.lua", "compiled.lua", NULL,
                                  "loop.lua",   "empty.lua", "huge.lua",   too_long};
    for (size_t i = 0; i < ARRAY_LENGTH(others); i++)
        assert_string_equal(name_in(process, others[i], OLD), "hint");
}

/* The old function keeps its name only if its text was read in time. */
static void expect_deployed(const char *change)
{
    for (int read_first = 0; read_first < 2; read_first++) {
        shell("rm -rf * && mkdir app next && ln -s app current");
        put("app/m.lua", OLD);
        put("next/m.lua", NEW);
        struct swvi_process *process = start_process(0);
        if (read_first)
            assert_string_equal(name_in(process, "current/m.lua", OLD), "old");
        shell("%s", change);
        if (!read_first)
            process = start_process(0);
        assert_string_equal(name_in(process, "current/m.lua", NEW), "new");
        swv_frame old = lua_frame("current/m.lua", OLD, 2);
        old.instance++;
        assert_string_equal(name_of(process, old), read_first ? "old" : "hint");
    }
}

static void each_text_of_a_path_names_its_own_functions(void **state)
{
    (void)state;
    expect_deployed("cat next/m.lua >app/m.lua");
    expect_deployed("mv next/m.lua app");
    expect_deployed("ln -sfn next current");
    expect_deployed("mv app was && mv next app");
}

static void texts_that_fit_and_disagree_give_no_name(void **state)
{
    (void)state;
    put("app.lua", OLD);
    struct swvi_process *process = start_process(0);
    swv_frame first = lua_frame("app.lua", OLD, 2), reloaded = first;
    assert_string_equal(name_of(process, first), "old");
    put("app.lua", RENAMED);
    reloaded.instance++;
    assert_string_equal(name_of(process, reloaded), "hint");
    assert_string_equal(name_of(process, first), "old");
}

static void files_are_not_looked_at_again_for_a_known_function(void **state)
{
    (void)state;
    const char *text = OLD "function second() end";
    put("app.lua", text);
    struct swvi_process *process = start_process(0);
    assert_string_equal(name_in(process, "app.lua", text), "old");
    assert_string_equal(name_in(process, "app.lua", NEW), "hint");
    assert_string_equal(name_in(process, "absent.lua", text), "hint");
    assert_true(looks > 0);
    looks = 0;
    assert_string_equal(name_in(process, "app.lua", text), "old");
    assert_string_equal(name_in(process, "app.lua", NEW), "hint");
    assert_string_equal(name_in(process, "absent.lua", text), "hint");
    assert_string_equal(name_of(process, lua_frame("app.lua", text, 5)), "second");
    assert_int_equal(looks, 0);
}

struct question {
    swv_frame about;
    bool is_named;
};

static int ask_if_named(swv_walk *walk, void *user)
{
    struct question *question = user;
    swv_vm_frame frame = {.size = sizeof frame,
                          .source = question->about.source,
                          .first_line = question->about.first_line,
                          .definition = question->about.definition,
                          .instance = question->about.instance};
    swv_walk_remember(walk, &frame);
    question->is_named = swv_walk_is_named(walk, &frame);
    return 0;
}

static bool sample_finds_named(const struct swvi_named *named, swv_frame frame)
{
    static char buffer[SWV_CAPTURE_BYTES(64)];
    struct question question = {frame, false};
    swv_capture_options options = {.size = sizeof options, .walk = ask_if_named, .user = &question};
    const swv_stack *stack;
    ucontext_t context;
    getcontext(&context);
    assert_true(swvi_capture_sample(&context, &options, buffer, sizeof buffer, &stack,
                                    &(struct swvi_sample_parts){.named = named}) > 0);
    return question.is_named;
}

static void samples_go_without_hints_only_for_what_a_text_has_named(void **state)
{
    (void)state;
    static struct swvi_named named;
    put("app.lua", OLD);
    struct swvi_process *process = start_process(0);
    process->named = &named;
    swv_frame frame = lua_frame("app.lua", OLD, 2), others[] = {frame, frame, frame, frame};
    assert_false(sample_finds_named(&named, frame));
    assert_string_equal(name_of(process, frame), "old");
    assert_true(sample_finds_named(&named, frame));
    assert_false(sample_finds_named(NULL, frame));

    others[0].source = "absent.lua";
    others[1].first_line++;
    others[2].definition++;
    others[3].instance++;
    assert_string_equal(name_of(process, others[0]), "hint");
    assert_string_equal(name_of(process, others[1]), "hint");
    for (size_t i = 0; i < ARRAY_LENGTH(others); i++)
        assert_false(sample_finds_named(&named, others[i]));
}

static void many_reloads_keep_their_names(void **state)
{
    (void)state;
    struct swvi_process *process = NULL;
    for (int i = 1; i < 30; i++) {
        char text[100], name[16];
        snprintf(name, sizeof name, "f%d", i);
        snprintf(text, sizeof text, "\nfunction %s() return g%d end%*s", name, i, i, "");
        put("app.lua", text);
        if (!process)
            process = start_process(0);
        assert_string_equal(name_in(process, "app.lua", text), name);
    }
}

static void a_process_may_load_scripts_before_and_after_it_moves(void **state)
{
    (void)state;
    shell("mkdir other");
    put("app.lua", OLD);
    put("other/app.lua", NEW);
    struct swvi_process *process = start_process(getpid());
    assert_int_equal(chdir("other"), 0);
    const char *before = name_in(process, "app.lua", OLD),
               *after = name_in(process, "app.lua", NEW);
    assert_int_equal(chdir(".."), 0);
    assert_string_equal(before, "old");
    assert_string_equal(after, "new");
}

/* This program again, as a host that has moved before it loaded the library. */
static int run_as_host(void)
{
    return fputs(name_in(meet_process(getpid()), "app.lua", OLD), stdout) < 0;
}

static void the_environment_tells_of_an_earlier_folder(void **state)
{
    (void)state;
    shell("mkdir other");
    put("app.lua", NEW);
    put("other/app.lua", OLD);
    struct run run =
        run_command(60, "env PWD=\"$PWD/other\" " EMULATOR " /proc/%d/exe host", getpid());
    assert_string_equal(run.out, "old");
    run_free(&run);
}

/* The new text has `body`, which may be the old one's too. */
static void expect_reloaded(const char *body, const char *call, const char *title)
{
    const char *text = "M = {}\\nfunction M.%s() "
                       "local t = os.clock() + 0.15 while os.clock() < t do end %s end";
    shell("printf '%s' old '' >old.lua && printf '%s' new '%s' >new.lua", text, text, body);
    struct run run = run_command(
        120,
        BUILD_DIR "/bin/stackweave record -o p.folded -- lua5.4 -e '"
                  "dofile \"old.lua\" local kept = M; M.old() os.rename(\"new.lua\", \"old.lua\") "
                  "dofile \"old.lua\" local function after() %s end after()' && "
                  "grep ';after ' p.folded",
        call);
    assert_contains(run.out, title);
    assert_null(strstr(run.out, "old (old.lua:2"));
    run_free(&run);
}

/* The functions change places before either has run, and the script is later loaded again. */
static void a_recording_is_not_misled_by_a_change_of_names(void **state)
{
    (void)state;
    need_tool("lua5.4");
    const char *text = "M = {}\\nfunction M.%s() spin() end\\nfunction M.%s() spin() end";
    shell("printf '%s' one two >m.lua && printf '%s' two one >new.lua", text, text);
    struct run run = run_command(
        120, BUILD_DIR "/bin/stackweave record -o p.folded -- lua5.4 -e '"
                       "function spin() local t = os.clock() + 0.1 while os.clock() < t do end end "
                       "dofile \"m.lua\" local old = M spin() os.rename(\"new.lua\", \"m.lua\") "
                       "old.one() dofile \"m.lua\" local new = M new.two()' && cat p.folded");
    assert_contains(run.out, ";M.two (m.lua:2);spin");
    assert_contains(run.out, ";old.one (m.lua:2);spin");
    run_free(&run);
}

static void a_recording_keeps_a_reloaded_script_apart(void **state)
{
    (void)state;
    need_tool("lua5.4");
    expect_reloaded("M.ran = true", "pcall(M.new)", ";M.new (old.lua:2");
    expect_reloaded("", "M.new()", "new (old.lua:2");
}

int main(int argc, char **argv)
{
    (void)argv;
    if (argc > 1)
        return run_as_host();
    const struct CMUnitTest tests[] = {
        fixture_test(what_is_no_script_gives_no_name),
        fixture_test(each_text_of_a_path_names_its_own_functions),
        fixture_test(texts_that_fit_and_disagree_give_no_name),
        fixture_test(files_are_not_looked_at_again_for_a_known_function),
        fixture_test(samples_go_without_hints_only_for_what_a_text_has_named),
        fixture_test(many_reloads_keep_their_names),
        fixture_test(a_process_may_load_scripts_before_and_after_it_moves),
        fixture_test(the_environment_tells_of_an_earlier_folder),
        fixture_test(a_recording_is_not_misled_by_a_change_of_names),
        fixture_test(a_recording_keeps_a_reloaded_script_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
