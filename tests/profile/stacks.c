/* What stacks look like in every view: names, hidden frames and markers. */
#include "profile/model.h"
#include "profile/text.h"
#include "tests/profile/checks.h"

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

static void every_kind_of_frame_has_its_text(void **state)
{
    add_fixture(*state);
    assert_folded(snapshot(*state), 0, fixture_folded);
}

static void a_vm_name_replaces_an_offset_and_follows_a_symbol(void **state)
{
    swv_source_frame stripped = native("lua+0x10", SWV_FRAME_NO_SYMBOL);
    swv_source_frame builtin = {.vm_name = "pcall"}, same = native("print", 0);
    stripped.vm_name = "string.rep";
    same.vm_name = "print";
    ADD(*state, SAMPLE(0), builtin, stripped, same, native(NULL, 0));
    assert_folded(snapshot(*state), 0, "pcall;string.rep;print;[unknown] 1\n");
}

static void a_script_function_has_one_name(void **state)
{
    ADD(*state, SAMPLE(0), script(NULL, "a.lua", 1, 2, 0));
    ADD(*state, SAMPLE(0), script("callback", "a.lua", 1, 2, 0));
    assert_folded(snapshot(*state), 0, "callback (a.lua:1) 2\n");
    ADD(*state, SAMPLE(0), script("f", "a.lua", 1, 2, 0));
    ADD(*state, SAMPLE(0), script(NULL, "a.lua", 7, 8, 0));
    assert_folded(snapshot(*state), 0, "callback (a.lua:1) 3\n? (a.lua:7) 1\n");
}

/* As when a script is deployed anew, or two processes each have their own a.lua. */
static void a_defined_name_is_not_lent_to_another_text(void **state)
{
    ADD(*state, SAMPLE(0), script("M.old", "a.lua", 1, 2, SWV_FRAME_NAME_DEFINED));
    ADD(*state, SAMPLE(0), script("M.old", "a.lua", 1, 3, SWV_FRAME_NAME_DEFINED));
    ADD(*state, SAMPLE(0), script("M.new", "a.lua", 1, 2, SWV_FRAME_NAME_DEFINED));
    ADD(*state, SAMPLE(0), script("hint", "a.lua", 1, 2, 0));
    assert_folded(snapshot(*state), 0, "M.old (a.lua:1) 2\nM.new (a.lua:1) 1\nhint (a.lua:1) 1\n");
}

static void files_of_one_name_are_told_apart(void **state)
{
    swv_source_frame text = script("f", "[string \"a/b\"]", 1, 1, 0);
    text.flags &= ~(uint32_t)SWV_FRAME_SOURCE_FILE;
    ADD(*state, SAMPLE(0), script("f", "/x/a/init.lua", 1, 1, 0),
        script("f", "/x/ba/init.lua", 1, 1, 0), script("f", "/y/ba/init.lua", 1, 1, 0),
        script("f", "init.lua", 1, 1, 0), script("f", "/x/uninit.lua", 1, 1, 0), text);
    assert_folded(snapshot(*state), 0,
                  "f (a/init.lua:1);f (x/ba/init.lua:1);f (y/ba/init.lua:1);f (init.lua:1);"
                  "f (uninit.lua:1);f ([string \"a/b\"]:1) 1\n");
}

static void vm_internals_show_on_request(void **state)
{
    ADD(*state, SAMPLE(0), native("main", 0), native("luaV_execute", SWV_FRAME_VM_INTERNAL),
        script("f", "a.lua", 1, 2, 0));
    assert_folded(snapshot(*state), 0, "main;f (a.lua:1) 1\n");
    assert_folded(snapshot(*state), SWV_SHOW_VM_INTERNALS, "main;luaV_execute;f (a.lua:1) 1\n");
}

static void scanned_frames_stay_out_unless_asked_for(void **state)
{
    ADD(*state, SAMPLE(0), native("main", SWV_FRAME_SCANNED), native("dead", SWV_FRAME_SCANNED),
        native("leaf", 0));
    assert_folded(snapshot(*state), 0, "[truncated: no unwind data];leaf 1\n");
    assert_folded(snapshot(*state), SWV_SHOW_SCANNED, "main (scanned);dead (scanned);leaf 1\n");
}

static void unplaced_frames_are_fenced_off(void **state)
{
    ADD(*state, SAMPLE(.end = SWV_END_UNKNOWN), script("f", "a.lua", 1, 2, SWV_FRAME_UNPLACED),
        script("g", "a.lua", 4, 5, SWV_FRAME_UNPLACED), native("main", 0), native("leaf", 0));
    assert_folded(snapshot(*state), 0,
                  "[truncated: unknown];[unplaced VM frames];f (a.lua:1);g (a.lua:4);"
                  "[native stack, order unknown];main;leaf 1\n");
}

static void missing_vm_frames_are_marked(void **state)
{
    swv_source_frame start = native("main", 0), f = script("f", "a.lua", 1, 2, 0);
    ADD(*state, SAMPLE(.stack_flags = SWV_STACK_VM_LOST), start, native("leaf", 0));
    ADD(*state, SAMPLE(.stack_flags = SWV_STACK_VM_TRIMMED), start, f, native("realloc", 0));
    ADD(*state, SAMPLE(.stack_flags = SWV_STACK_VM_TRIMMED), start, f);
    ADD(*state, SAMPLE(.weight = 7), start, f);
    assert_folded(snapshot(*state), 0,
                  "[VM frames lost];main;leaf 1\n"
                  "main;f (a.lua:1) 7\n"
                  "main;f (a.lua:1);[innermost VM frames missing] 1\n"
                  "main;f (a.lua:1);[innermost VM frames missing];realloc 1\n");
}

static void a_vm_that_was_not_read_is_marked(void **state)
{
    const uint32_t unread = SWV_STACK_VM_UNREAD;
    ADD(*state, SAMPLE(.stack_flags = unread), native("main", 0), native("leaf", 0));
    ADD(*state, SAMPLE(.stack_flags = unread, .end = SWV_END_NO_UNWIND_DATA), native("leaf", 0));
    ADD(*state, SAMPLE(.stack_flags = unread, .end = SWV_END_DEPTH), native("leaf", 0));
    assert_folded(snapshot(*state), 0,
                  "[VM not yet read];main;leaf 1\n"
                  "[VM not yet read];leaf 1\n"
                  "[truncated: too deep];[VM not yet read];leaf 1\n");
}

static void an_empty_stack_keeps_its_time(void **state)
{
    add_stack(*state, SAMPLE(.weight = 2), NULL, 0);
    ADD(*state, SAMPLE(0), native("main", 0));
    assert_folded(snapshot(*state), 0, "main 1\n[no frames] 2\n");
}

static void a_stack_past_the_limit_keeps_its_innermost_frames(void **state)
{
    swv_source_frame *frames = calloc(MAX_DEPTH + 1, sizeof *frames);
    for (size_t i = 0; i <= MAX_DEPTH; i++)
        frames[i] = native(i == 0 ? "main" : i == MAX_DEPTH ? "leaf" : "r", 0);
    assert_int_equal(add_stack(*state, SAMPLE(0), frames, MAX_DEPTH + 1), 0);
    swv_profile *profile = snapshot(*state);
    for (uint32_t format = SWV_FORMAT_RECORDING; format <= SWV_FORMAT_PPROF; format++)
        free(export_text(profile, format, 0));
    char *text = export_text(profile, SWV_FORMAT_FOLDED, 0);
    assert_int_equal(strlen(text),
                     strlen("[truncated: too deep];leaf 1\n") + 2 * (size_t)(MAX_DEPTH - 1));
    assert_contains(text, "[truncated: too deep];r;");
    assert_contains(text, ";r;leaf 1\n");
    free(text);
    free(frames);
    swv_profile_destroy(profile);
}

static void only_valid_and_harmless_utf8_passes(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"\xc3\xa9\xe2\x82\xac\xf0\x9f\x98\x80", "\xc3\xa9\xe2\x82\xac\xf0\x9f\x98\x80"},
        {"\t\r\x7f", "\\x09\\x0d\\x7f"},
        {"\xc0\xaf", "\\xc0\\xaf"},                   /* overlong */
        {"\xed\xa0\x80", "\\xed\\xa0\\x80"},          /* a surrogate */
        {"\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80"}, /* past U+10FFFF */
        {"x\xe2\x82", "x\\xe2\\x82"},                 /* cut short */
        {"\xe2\x80\xa8", "\\xe2\\x80\\xa8"},          /* a line separator */
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        char *text = swvi_printable(cases[i][0]);
        assert_string_equal(text, cases[i][1]);
        free(text);
    }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_kind_of_frame_has_its_text),
        TEST(a_vm_name_replaces_an_offset_and_follows_a_symbol),
        TEST(a_script_function_has_one_name),
        TEST(a_defined_name_is_not_lent_to_another_text),
        TEST(files_of_one_name_are_told_apart),
        TEST(vm_internals_show_on_request),
        TEST(scanned_frames_stay_out_unless_asked_for),
        TEST(unplaced_frames_are_fenced_off),
        TEST(missing_vm_frames_are_marked),
        TEST(a_vm_that_was_not_read_is_marked),
        TEST(an_empty_stack_keeps_its_time),
        TEST(a_stack_past_the_limit_keeps_its_innermost_frames),
        cmocka_unit_test(only_valid_and_harmless_utf8_passes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
