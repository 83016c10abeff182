/* Which function is which. Each has a number of samples of its own, by which it is recognised. */
#include "tests/profile/diff/runs.h"

static void print_pairs(struct comparison *comparison, FILE *stream)
{
    const struct view *view = &comparison->view;
    for (uint32_t i = 1; i < view->places.count; i++) {
        const struct amount *self = comparison->self[i].of;
        if (self[OLD].sum > 0 || self[NEW].sum > 0)
            fprintf(stream, "%s %.0f %.0f\n", name_at(&view->names, routine_of(view, i)->title),
                    self[OLD].sum / 1e6, self[NEW].sum / 1e6);
    }
}

/* A line for each function with self time: its title, and its old and new milliseconds. */
static void expect_pairs(const char *expected)
{
    assert_string_equal(compare_with(print_pairs), expected);
}

#define ONCE(side, ms, ...) ADD(runs[side], SAMPLE(.weight = (ms)), __VA_ARGS__)

/* As in the VMs, the digest covers the line but not the path. `body` stands for its text. */
static swv_source_frame lua_in(const char *file, const char *name, int line, int body)
{
    swv_source_frame frame = script(name, file, line, line + 1, name ? SWV_FRAME_NAME_DEFINED : 0);
    frame.definition = (uint64_t)line * 1000 + (uint64_t)body + 1;
    return frame;
}

static swv_source_frame lua(const char *name, int line, int body)
{
    return lua_in("/srv/a.lua", name, line, body);
}

static swv_module build(const char *path, const char *id)
{
    return (swv_module){.path = path, .build_id = (const uint8_t *)id, .build_id_size = strlen(id)};
}

/* As in the resolver, the digest covers the build. */
static swv_source_frame c(const swv_module *module, const char *file, const char *name, int line)
{
    swv_source_frame frame = native(name, strchr(name, '+') ? SWV_FRAME_NO_SYMBOL : 0);
    frame.module = module;
    frame.source = file;
    frame.first_line = line;
    frame.definition = swvi_hash_bytes((uint64_t)line, module->build_id, module->build_id_size);
    frame.definition = swvi_hash_bytes(frame.definition, file ? file : "", file ? strlen(file) : 0);
    return frame;
}

static void named_functions_may_move_and_change_places(void **state)
{
    (void)state;
    ONCE(OLD, 1, lua("f", 10, 1));
    ONCE(OLD, 2, lua("g", 20, 2));
    ONCE(NEW, 20, lua("g", 10, 2));
    ONCE(NEW, 10, lua("f", 25, 3));
    expect_pairs("f (a.lua:25) 1 10\ng (a.lua:10) 2 20\n");
}

static void another_function_at_the_same_line_is_not_the_same(void **state)
{
    (void)state;
    ONCE(OLD, 1, lua("f", 10, 1));
    ONCE(NEW, 2, lua("g", 10, 2));
    expect_pairs("f (a.lua:10) 1 0\ng (a.lua:10) 0 2\n");
}

static void anonymous_functions_move_with_their_neighbours(void **state)
{
    (void)state;
    ONCE(OLD, 1, lua("first", 5, 1));
    ONCE(OLD, 2, lua(NULL, 10, 2));
    ONCE(OLD, 3, lua(NULL, 20, 3));
    ONCE(OLD, 4, lua("last", 40, 4));
    /* Ten lines come first, so one lands on the other's line. A third is now sampled instead. */
    ONCE(NEW, 10, lua("first", 15, 1));
    ONCE(NEW, 20, lua(NULL, 20, 2));
    ONCE(NEW, 50, lua(NULL, 35, 5));
    ONCE(NEW, 40, lua("last", 50, 4));
    expect_pairs("first (a.lua:15) 1 10\n? (a.lua:20) 2 20\n? (a.lua:20) [old] 3 0\n"
                 "last (a.lua:50) 4 40\n? (a.lua:35) 0 50\n");
}

static void without_neighbours_they_keep_their_order_and_callers(void **state)
{
    (void)state;
    swv_source_frame sort = native("sort", 0), gsub = native("gsub", 0);
    ONCE(OLD, 1, sort, lua(NULL, 10, 1));
    ONCE(OLD, 2, sort, lua(NULL, 20, 2));
    ONCE(OLD, 3, gsub, lua(NULL, 30, 3));
    ONCE(NEW, 30, gsub, lua(NULL, 5, 3));
    ONCE(NEW, 20, sort, lua(NULL, 33, 2));
    ONCE(NEW, 10, sort, lua(NULL, 20, 1));
    expect_pairs("? (a.lua:20) 1 10\n? (a.lua:33) 2 20\n? (a.lua:5) 3 30\n");
}

static void namesakes_on_either_side_of_an_unmoved_function_are_two(void **state)
{
    (void)state;
    ONCE(OLD, 1, lua("new", 10, 1));
    ONCE(OLD, 2, lua("middle", 20, 2));
    ONCE(NEW, 20, lua("middle", 20, 2));
    ONCE(NEW, 30, lua("new", 30, 3));
    expect_pairs("new (a.lua:10) 1 0\nmiddle (a.lua:20) 2 20\nnew (a.lua:30) 0 30\n");
}

static void in_an_unchanged_file_no_function_has_moved(void **state)
{
    (void)state;
    swv_source_frame first = lua(NULL, 10, 1), second = lua(NULL, 20, 2);
    ONCE(OLD, 1, first);
    ONCE(NEW, 20, second);
    expect_pairs("? (a.lua:20) 1 20\n");
    text_crc = 7;
    expect_pairs("? (a.lua:10) 1 0\n? (a.lua:20) 0 20\n");
}

static void callers_may_call_a_function_otherwise(void **state)
{
    (void)state;
    swv_source_frame hinted = lua(NULL, 10, 1);
    hinted.name = "callback";
    ONCE(OLD, 1, lua(NULL, 10, 1));
    ONCE(NEW, 10, hinted);
    expect_pairs("callback (a.lua:10) 1 10\n");
}

static void files_are_matched_by_the_ends_of_their_paths(void **state)
{
    (void)state;
    ONCE(OLD, 1, lua_in("/v1/x/util.lua", "f", 10, 1));
    ONCE(OLD, 2, lua_in("/v1/y/util.lua", "f", 10, 1));
    ONCE(OLD, 3, lua_in("/v1/json.lua", "parse", 10, 1));
    ONCE(OLD, 4, lua_in("/v1/p/init.lua", "main chunk", 0, 1));
    ONCE(NEW, 20, lua_in("/v2/y/util.lua", "f", 10, 1));
    ONCE(NEW, 10, lua_in("/v2/x/util.lua", "f", 12, 1));
    ONCE(NEW, 30, lua_in("/v2/xml.lua", "parse", 10, 1));
    ONCE(NEW, 40, lua_in("/v2/q/init.lua", "main chunk", 0, 2));
    expect_pairs("f (x/util.lua:12) 1 10\nf (y/util.lua:10) 2 20\nparse (json.lua:10) 3 0\n"
                 "main chunk (init.lua:0) [old] 4 0\nparse (xml.lua:10) 0 30\n"
                 "main chunk (init.lua:0) 0 40\n");
}

static void the_script_that_was_run_may_have_another_name(void **state)
{
    (void)state;
    facts[OLD].command = "lua before.lua";
    facts[NEW].command = "lua ./after.lua";
    ONCE(OLD, 1, lua_in("before.lua", "f", 10, 1));
    ONCE(NEW, 10, lua_in("./after.lua", "f", 11, 1));
    expect_pairs("f (after.lua:11) 1 10\n");
}

static void a_rebuilt_program_keeps_its_static_functions_apart(void **state)
{
    (void)state;
    swv_module before = build("/bin/before", "1"), after = build("/bin/after", "2");
    ONCE(OLD, 1, c(&before, "/v1/m.c", "main", 3), c(&before, "/v1/a.c", "step", 5));
    ONCE(OLD, 2, c(&before, "/v1/b.c", "step", 5));
    ONCE(OLD, 3, c(&before, "/v1/c.c", "init", 5));
    ONCE(NEW, 20, c(&after, "/v2/m.c", "main", 4), c(&after, "/v2/b.c", "step", 9));
    ONCE(NEW, 10, c(&after, "/v2/a.c", "step", 7));
    ONCE(NEW, 30, c(&after, "/v2/d.c", "init", 5));
    expect_pairs("step [a.c] 1 10\nstep [b.c] 2 20\ninit [c.c] 3 0\ninit [d.c] 0 30\n");
}

static void libraries_may_change_versions_but_are_not_confused(void **state)
{
    (void)state;
    swv_module z1 = build("/lib/libz.so.1.2", "1"), z2 = build("/lib/libz.so.1.13", "2");
    swv_module a = build("/lib/liba.so", "3"), b = build("/lib/libb.so", "4");
    ONCE(OLD, 1, c(&z1, NULL, "deflate", 0));
    ONCE(OLD, 2, c(&a, NULL, "setup", 0));
    ONCE(NEW, 10, c(&z2, "deflate.c", "deflate", 800));
    ONCE(NEW, 20, c(&b, NULL, "setup", 0));
    expect_pairs("deflate 1 10\nsetup [old] 2 0\nsetup 0 20\n");
}

static void overloads_of_one_build_are_never_taken_for_each_other(void **state)
{
    (void)state;
    swv_module app = build("/bin/app", "1");
    ONCE(OLD, 1, c(&app, "a.cc", "f", 10));
    ONCE(NEW, 20, c(&app, "a.cc", "f", 20));
    expect_pairs("f [old] 1 0\nf 0 20\n");
}

static void offsets_hold_only_within_one_build(void **state)
{
    (void)state;
    swv_module same = build("/lib/libz.so", "1");
    swv_module before = build("/bin/app", "2"), after = build("/bin/app", "3");
    ONCE(OLD, 1, c(&same, NULL, "libz.so+0x10", 0));
    ONCE(OLD, 2, c(&before, NULL, "app+0x10", 0), c(&before, NULL, "app+0x20", 0));
    ONCE(OLD, 3, c(&before, NULL, "app+0x10", 0));
    ONCE(NEW, 10, c(&same, NULL, "libz.so+0x10", 0));
    ONCE(NEW, 50, c(&after, NULL, "app+0x20", 0));
    expect_pairs("libz.so+0x10 1 10\n[unnamed code in app] 5 50\n");
}

/* Release 1.0 has no digests, and all of its names are hints. */
static void records_without_digests_match_those_with(void **state)
{
    (void)state;
    ONCE(OLD, 1, script("f", "/srv/a.lua", 10, 11, 0));
    ONCE(OLD, 2, script(NULL, "/srv/a.lua", 20, 21, 0), native("leaf", 0));
    ONCE(OLD, 3, script(NULL, "/srv/a.lua", 20, 21, 0));
    ONCE(NEW, 10, lua("f", 20, 1));
    ONCE(NEW, 20, lua(NULL, 30, 2), c(&program_module, "leaf.c", "leaf", 1));
    ONCE(NEW, 30, lua(NULL, 30, 2));
    expect_pairs("f (a.lua:20) 1 10\n? (a.lua:30) 3 30\nleaf 2 20\n");
}

static void bare_names_of_release_1_0_match_whole_ones(void **state)
{
    (void)state;
    swv_module app = build("/srv/app", "1");
    static const char *const names[][SIDE_COUNT] = {
        {"work", "work(int)"},
        {"sort<int*>", "void std::sort<int*>(int*, int*)"},
        {"operator()", "Less::operator()(int, int) const"},
        {"operator()", "More::operator()(int, int) const"},
        {"one", "other(int)"}};
    for (int i = 0; i < (int)ARRAY_LENGTH(names); i++) {
        swv_source_frame old = c(&app, "a.cc", names[i][OLD], 10 * (i + 1));
        old.definition = 0;
        ONCE(OLD, i + 1, old);
        ONCE(NEW, 10 * (i + 1), c(&app, "a.cc", names[i][NEW], 10 * (i + 1)));
    }
    expect_pairs("work(int) 1 10\nvoid std::sort<int*>(int*, int*) 2 20\n"
                 "Less::operator()(int, int) const 3 30\nMore::operator()(int, int) const 4 40\n"
                 "one 5 0\nother(int) 0 50\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUNS_TEST(named_functions_may_move_and_change_places),
        RUNS_TEST(another_function_at_the_same_line_is_not_the_same),
        RUNS_TEST(anonymous_functions_move_with_their_neighbours),
        RUNS_TEST(without_neighbours_they_keep_their_order_and_callers),
        RUNS_TEST(namesakes_on_either_side_of_an_unmoved_function_are_two),
        RUNS_TEST(in_an_unchanged_file_no_function_has_moved),
        RUNS_TEST(callers_may_call_a_function_otherwise),
        RUNS_TEST(files_are_matched_by_the_ends_of_their_paths),
        RUNS_TEST(the_script_that_was_run_may_have_another_name),
        RUNS_TEST(a_rebuilt_program_keeps_its_static_functions_apart),
        RUNS_TEST(libraries_may_change_versions_but_are_not_confused),
        RUNS_TEST(overloads_of_one_build_are_never_taken_for_each_other),
        RUNS_TEST(offsets_hold_only_within_one_build),
        RUNS_TEST(records_without_digests_match_those_with),
        RUNS_TEST(bare_names_of_release_1_0_match_whole_ones),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
