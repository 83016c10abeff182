/* A function is its definition: two never share a title, and one never has two. */
#include "profile/names.h"
#include "profile/report/report.h"
#include "tests/profile/checks.h"

#include <regex.h>
#include <string.h>

static int set_up(void **state)
{
    *state = open_writer(NULL);
    return 0;
}

static int tear_down(void **state)
{
    swvi_writer_free(*state);
    return 0;
}

static swv_source_frame lua(const char *name, uint64_t definition, uint32_t instance)
{
    swv_source_frame frame = script(name, "a.lua", 1, 2, 0);
    frame.definition = definition;
    frame.instance = instance;
    return frame;
}

static swv_source_frame defined(const char *name, uint64_t definition, uint32_t instance)
{
    swv_source_frame frame = lua(name, definition, instance);
    frame.flags |= SWV_FRAME_NAME_DEFINED;
    return frame;
}

static swv_source_frame in_file(swv_source_frame frame, const char *source)
{
    frame.source = source;
    return frame;
}

static swv_source_frame step(const swv_module *module, const char *source, int first_line,
                             uint64_t definition)
{
    swv_source_frame frame = in_file(native("step", 0), source);
    frame.module = module;
    frame.first_line = first_line;
    frame.definition = definition;
    return frame;
}

/* Adds each frame as a sample of its own. */
#define EACH(writer, ...)                                 \
    do {                                                  \
        swv_source_frame frames[] = {__VA_ARGS__};        \
        for (size_t i = 0; i < ARRAY_LENGTH(frames); i++) \
            add_stack(writer, SAMPLE(0), &frames[i], 1);  \
    } while (0)

static char *folded(struct swvi_writer *writer)
{
    swv_profile *profile = snapshot(writer);
    char *text = export_text(profile, SWV_FORMAT_FOLDED, 0);
    swv_profile_destroy(profile);
    return text;
}

static void assert_matches(const char *text, const char *pattern)
{
    regex_t regex;
    assert_int_equal(regcomp(&regex, pattern, REG_EXTENDED | REG_NOSUB), 0);
    int result = regexec(&regex, text, 0, NULL, 0);
    regfree(&regex);
    if (result != 0)
        fail_msg("'%s' does not match '%s'", text, pattern);
}

/* A .folded file has one line for equal titles, so lines with a count of 1 have different ones. */
static void assert_folded_matches(struct swvi_writer *writer, const char *pattern)
{
    char *text = folded(writer);
    assert_matches(text, pattern);
    free(text);
}

#define TAG " #[0-9a-f]{4}"

static void definitions_at_one_position_keep_their_own_names(void **state)
{
    EACH(*state, lua("cheap", 1, 1), lua("costly", 2, 2), lua(NULL, 2, 2), lua(NULL, 3, 3));
    assert_folded(snapshot(*state), 0, "cheap (a.lua:1) 1\ncostly (a.lua:1) 2\n? (a.lua:1) 1\n");
}

static void an_instance_is_one_function_whatever_it_is_called(void **state)
{
    EACH(*state, lua(NULL, 1, 7), lua("f", 1, 7), lua("callback", 1, 7));
    swv_source_frame compiled = lua("g", 1, 7);
    compiled.kind = SWV_KIND_JIT;
    compiled.tier = 2;
    ADD(*state, SAMPLE(.pid = 200), compiled);
    assert_folded(snapshot(*state), 0, "f (a.lua:1) 3\nf (a.lua:1)_[j] 1\n");
}

static void twins_never_get_each_others_names(void **state)
{
    EACH(*state, lua("cheap", 1, 1), lua(NULL, 1, 2), lua("costly", 1, 2), lua("callback", 1, 1),
         lua("callback", 1, 2), lua(NULL, 1, 3));
    assert_folded(snapshot(*state), 0, "cheap (a.lua:1) 2\ncostly (a.lua:1) 3\n? (a.lua:1) 1\n");
}

static void loads_with_the_same_names_are_one_function(void **state)
{
    EACH(*state, lua("f", 1, 1), lua("g", 1, 1), lua("g", 1, 2), lua("f", 1, 2), lua("f", 1, 3));
    assert_folded(snapshot(*state), 0, "f (a.lua:1) 5\n");
}

static void a_defined_name_holds_for_every_frame_of_its_definition(void **state)
{
    EACH(*state, lua("hint", 1, 1), defined("M.f", 1, 0), lua(NULL, 1, 2), lua("other", 2, 3));
    assert_folded(snapshot(*state), 0, "M.f (a.lua:1) 3\nother (a.lua:1) 1\n");
    /* The script was changed in nothing but this name. */
    EACH(*state, defined("M.g", 1, 2));
    assert_folded(snapshot(*state), 0,
                  "hint (a.lua:1) 1\nM.f (a.lua:1) 1\nM.g (a.lua:1) 2\nother (a.lua:1) 1\n");
}

static void a_path_may_be_spelled_in_several_ways(void **state)
{
    EACH(*state, lua("f", 1, 1), in_file(lua("f", 1, 2), "./a.lua"));
    assert_folded(snapshot(*state), 0, "f (a.lua:1) 2\n");
    EACH(*state, lua("g", 2, 3), in_file(lua("g", 2, 4), "/srv/app/a.lua"));
    assert_folded(snapshot(*state), 0, "f (a.lua:1) 2\ng (a.lua:1) 2\n");
    EACH(*state, in_file(lua("h", 3, 5), "/srv/lib/a.lua"));
    assert_folded(snapshot(*state), 0, "f (app/a.lua:1) 2\ng (app/a.lua:1) 2\nh (lib/a.lua:1) 1\n");
}

static void copies_of_a_file_are_different_files(void **state)
{
    EACH(*state, lua("f", 1, 1), in_file(lua("f", 1, 2), "vendor/a.lua"),
         in_file(lua("f", 1, 3), "/one/b.lua"), in_file(lua("f", 1, 4), "/two/b.lua"));
    assert_folded(snapshot(*state), 0,
                  "f (a.lua:1) 1\nf (vendor/a.lua:1) 1\nf (one/b.lua:1) 1\nf (two/b.lua:1) 1\n");
}

static void a_path_that_ends_with_another_grows_only_if_it_must(void **state)
{
    EACH(*state, lua("f", 1, 1), in_file(lua("f", 2, 2), "/srv/lib/a.lua"),
         in_file(lua("g", 3, 3), "/srv/lib/a.lua"));
    assert_folded(snapshot(*state), 0, "f (a.lua:1) 1\nf (lib/a.lua:1) 1\ng (a.lua:1) 1\n");
}

static void a_tag_does_not_depend_on_the_rest_of_the_recording(void **state)
{
    EACH(*state, lua("f", 1, 1), lua("f", 2, 2));
    struct swvi_writer *other = open_writer(NULL);
    EACH(other, lua("g", 4, 4), lua("f", 3, 5), lua("f", 1, 6), lua("f", 2, 7));
    char *first = folded(*state), *second = folded(other);
    assert_matches(first, "^(f \\(a.lua:1\\)" TAG " 1\n){2}$");
    assert_contains(second, first);
    free(first);
    free(second);
    swvi_writer_free(other);
}

static void native_namesakes_get_the_least_that_tells_them_apart(void **state)
{
    swv_module plugin = library_module, other_plugin = library_module;
    plugin.path = "/opt/a/plugin.so";
    other_plugin.path = "/opt/b/plugin.so";
    const swv_module *program = &program_module;
    EACH(*state, native("main", 0), step(&library_module, "/src/a.c", 3, 1),
         step(program, "/src/b.c", 3, 2), step(program, "/src/x/util.c", 3, 3),
         step(program, "/src/y/util.c", 3, 4), step(program, "/src/c.c", 3, 5),
         step(program, "/src/c.c", 9, 6), step(&plugin, NULL, 0, 7),
         step(&other_plugin, NULL, 0, 8), step(program, NULL, 0, 9));
    assert_folded_matches(*state, "^main 1\nstep \\[libz.so\\] 1\nstep \\[b.c\\] 1\n"
                                  "step \\[x/util.c\\] 1\nstep \\[y/util.c\\] 1\n"
                                  "step \\[c.c:3\\] 1\nstep \\[c.c:9\\] 1\n"
                                  "step \\[a/plugin.so\\] 1\nstep \\[b/plugin.so\\] 1\n"
                                  "step" TAG " 1\n$");
}

static void one_native_definition_has_one_title(void **state)
{
    swv_source_frame inlined = step(&program_module, "/src/body.inc", 3, 1);
    inlined.flags = SWV_FRAME_INLINED;
    inlined.name = "__step_internal";
    EACH(*state, step(&program_module, "/src/a.h", 3, 1), step(&library_module, "/src/a.h", 3, 1),
         step(NULL, NULL, 0, 0), inlined);
    assert_folded(snapshot(*state), 0, "step 3\nstep_[i] 1\n");
}

static void a_frame_that_may_be_either_of_two_joins_neither(void **state)
{
    EACH(*state, step(NULL, NULL, 0, 0), step(&program_module, NULL, 0, 1),
         step(&library_module, NULL, 0, 2));
    assert_folded(snapshot(*state), 0, "step 1\nstep [lua] 1\nstep [libz.so] 1\n");
}

static void escaping_merges_no_names(void **state)
{
    EACH(*state, native("a\n", 0), native("a\\x0a", 0), native("b;", 0), native("b\\x3b", 0));
    assert_folded_matches(*state, "^(a\\\\x0a" TAG " 1\n){2}(b\\\\x3b" TAG " 1\n){2}$");
}

static void nor_does_cutting(void **state)
{
    char *name = calloc(MAX_STRING + 2, 1);
    memset(name, 'a', MAX_STRING + 1);
    EACH(*state, native(name, 0));
    name[MAX_STRING] = 'b';
    EACH(*state, native(name, 0));
    assert_folded_matches(*state, "^(a+\\.\\.\\.#[0-9a-f]{16} 1\n){2}$");
    free(name);
}

static void nor_a_name_that_looks_like_a_longer_title(void **state)
{
    EACH(*state, native("step [a.c]", 0), step(&program_module, "a.c", 3, 1),
         step(&program_module, "b.c", 3, 2));
    assert_folded(snapshot(*state), 0, "step [a.c] 1\nstep [a.c:3] 1\nstep [b.c] 1\n");
}

static void a_recording_of_format_1_0_keeps_its_totals(void **state)
{
    EACH(*state, step(&program_module, NULL, 0, 0), step(&library_module, NULL, 0, 0));
    assert_folded(snapshot(*state), 0, "step [lua] 1\nstep [libz.so] 1\n");
    swv_profile *profile = snapshot(*state);
    profile->minor_version = 0;
    assert_folded(profile, 0, "step 2\n");
}

static char *report(const swv_profile *profile, const char *callers)
{
    char *text;
    size_t size;
    struct report_options options = {.stream = open_memstream(&text, &size), .short_form = true};
    assert_int_equal(callers ? swvi_report_callers(profile, callers, &options)
                             : swvi_report_table(profile, &options),
                     0);
    assert_int_equal(fclose(options.stream), 0);
    return text;
}

/* The viewers' own test reads the pprof file, and these too. */
static void every_format_tells_namesakes_apart(void **state)
{
    static const struct {
        uint32_t format;
        const char *pattern;
    } cases[] = {
        {SWV_FORMAT_FOLDED,
         "^main chunk \\(user_script:0\\)" TAG ";cheap [^;]*;step \\[a.c\\] 1\n"},
        {SWV_FORMAT_SPEEDSCOPE, "\"main chunk \\(user_script:0\\)" TAG "\".*\"step \\[b.c\\]\""},
        {SWV_FORMAT_HTML, "\"main chunk \\(user_script:0\\)" TAG "\".*\"step \\[b.c\\]\""},
        {SWV_FORMAT_GECKO, "\"main chunk" TAG " \\(user_script:0\\)\".*\"step \\[b.c\\] \\(in lua"},
    };
    add_namesakes(*state);
    swv_profile *profile = snapshot(*state);
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        char *text = export_text(profile, cases[i].format, 0);
        assert_matches(text, cases[i].pattern);
        free(text);
    }
    char *text = report(profile, NULL);
    assert_matches(text, "90.0%  step \\[b.c\\]  \\[lua\\]\n.*10.0%  step \\[a.c\\]  \\[lua\\]\n");
    free(text);
    swv_profile_destroy(profile);
}

static void callers_are_found_by_name_or_by_title(void **state)
{
    ADD(*state, SAMPLE(0), step(&program_module, NULL, 0, 1), step(&library_module, NULL, 0, 2));
    swv_profile *profile = snapshot(*state);
    char *both = report(profile, "step"), *one = report(profile, "step [lua]");
    assert_matches(both, "\n100.0%  step \\[lua\\]\n100.0%  step \\[libz.so\\]\n100.0%    step");
    assert_matches(one, "callers\n100.0%  step \\[lua\\]\n$");
    free(both);
    free(one);
    swv_profile_destroy(profile);
}

static void loading_a_chunk_again_and_again_adds_no_stacks(void **state)
{
    enum {
        LOADS = 70000 /* more than the writer remembers */
    };
    for (uint32_t instance = 1; instance <= LOADS; instance++)
        ADD(*state, SAMPLE(0), lua(NULL, 1, instance), lua("f", 2, instance));
    swv_profile *profile = snapshot(*state);
    assert_in_range(count_of(profile, STACKS), 1, 32);
    assert_folded(profile, 0, "? (a.lua:1);f (a.lua:1) 70000\n");
}

/* Among so many, some share their short tags. */
static void a_crowd_of_namesakes_has_a_title_each(void **state)
{
    enum {
        CROWD = 20000
    };
    for (uint64_t definition = 1; definition <= CROWD; definition++)
        ADD(*state, SAMPLE(0), lua("f", definition, 1));
    char *text = folded(*state);
    size_t lines = 0;
    for (const char *at = text; *at; at++)
        lines += *at == '\n';
    assert_int_equal(lines, CROWD);
    free(text);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(definitions_at_one_position_keep_their_own_names),
        TEST(an_instance_is_one_function_whatever_it_is_called),
        TEST(twins_never_get_each_others_names),
        TEST(loads_with_the_same_names_are_one_function),
        TEST(a_defined_name_holds_for_every_frame_of_its_definition),
        TEST(a_path_may_be_spelled_in_several_ways),
        TEST(copies_of_a_file_are_different_files),
        TEST(a_path_that_ends_with_another_grows_only_if_it_must),
        TEST(a_tag_does_not_depend_on_the_rest_of_the_recording),
        TEST(native_namesakes_get_the_least_that_tells_them_apart),
        TEST(one_native_definition_has_one_title),
        TEST(a_frame_that_may_be_either_of_two_joins_neither),
        TEST(escaping_merges_no_names),
        TEST(nor_does_cutting),
        TEST(nor_a_name_that_looks_like_a_longer_title),
        TEST(a_recording_of_format_1_0_keeps_its_totals),
        TEST(every_format_tells_namesakes_apart),
        TEST(callers_are_found_by_name_or_by_title),
        TEST(loading_a_chunk_again_and_again_adds_no_stacks),
        TEST(a_crowd_of_namesakes_has_a_title_each),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
