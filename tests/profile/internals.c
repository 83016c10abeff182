/* Where the time of a VM's unnamed functions goes. */
#include "hosts/table.h"
#include "profile/report/report.h"
#include "tests/profile/checks.h"

#include <string.h>

static const swv_module host_module = {.id = 3, .start = 0x500000, .path = "/opt/bin/server"};

#define F script("f", "a.lua", 1, 2, 0)
#define LOOP native("lua+0x1", SWV_FRAME_NO_SYMBOL | SWV_FRAME_VM_INTERNAL)
#define HELPER native("lua+0x2", SWV_FRAME_NO_SYMBOL)
#define DEEPER native("lua+0x3", SWV_FRAME_NO_SYMBOL)
#define IN(what) SAMPLE(.activity = SWV_ACTIVITY_##what)

static swv_source_frame in(const swv_module *module, const char *name, uint32_t flags)
{
    swv_source_frame frame = native(name, flags | (strstr(name, "+0x") ? SWV_FRAME_NO_SYMBOL : 0));
    frame.module = module;
    return frame;
}

static swv_source_frame library(const char *name)
{
    return in(&library_module, name, 0);
}

static swv_source_frame builtin(const char *name)
{
    swv_source_frame frame = native("lua+0x4", SWV_FRAME_NO_SYMBOL);
    frame.vm_name = name;
    return frame;
}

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

static void print_path(FILE *stream, struct view *view, uint32_t number)
{
    uint32_t places[16], count = 0;
    for (; number; number = node_at(&view->nodes, number)->parent)
        places[count++] = node_at(&view->nodes, number)->place;
    while (count-- > 0)
        fprintf(stream, "%s%c", name_at(&view->names, routine_of(view, places[count])->name),
                count ? ';' : '\n');
}

/* `expected` has a line for each sample. */
static void assert_paths(struct swvi_writer *writer, uint32_t show, const char *expected)
{
    swv_profile *profile = snapshot(writer);
    struct view view;
    assert_int_equal(swvi_view_init(&view, profile, BY_FUNCTION, show), 0);
    char *text;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    for (uint32_t i = 1; i < count_of(profile, SAMPLES); i++)
        print_path(stream, &view, view.node_of[sample_at(profile, i)->stack]);
    fclose(stream);
    assert_string_equal(text, expected);
    free(text);
    swvi_view_free(&view);
    swv_profile_destroy(profile);
}

static void they_go_to_the_frame_that_they_serve(void **state)
{
    swv_source_frame gap = {.name = "[tail calls]", .flags = SWV_FRAME_TAIL_GAP};
    ADD(*state, IN(JIT), library("start"), HELPER, LOOP, F, HELPER, gap, DEEPER);
    ADD(*state, IN(NATIVE), LOOP, F, builtin("string.rep"), HELPER);
    ADD(*state, IN(NATIVE), LOOP, F, library("encode"), native("lua_tolstring", 0), HELPER);
    ADD(*state, IN(NATIVE), LOOP, F, HELPER, library("memcpy"));
    ADD(*state, IN(NATIVE), LOOP, F, library("libz.so+0x10"));
    assert_paths(*state, 0,
                 "start;f\nf;string.rep\nf;encode;lua_tolstring\nf;memcpy\nf;libz.so+0x10\n");
}

static void they_show_on_request_and_in_formats_for_programs(void **state)
{
    ADD(*state, IN(GC), LOOP, F, HELPER);
    assert_paths(*state, SWV_SHOW_VM_INTERNALS, "lua+0x1;f;lua+0x2\n");
    assert_paths(*state, SWV_SHOW_SCRIPTS_ONLY, "f\n");
    assert_folded(snapshot(*state), 0, "f (a.lua:1);lua+0x2 1\n");
    swv_profile *profile = snapshot(*state);
    const uint32_t formats[] = {SWV_FORMAT_SPEEDSCOPE, SWV_FORMAT_GECKO, SWV_FORMAT_HTML};
    for (size_t i = 0; i < sizeof formats / sizeof *formats; i++) {
        char *text = export_text(profile, formats[i], 0);
        assert_int_equal(strstr(text, "lua+0x2") != NULL, formats[i] != SWV_FORMAT_HTML);
        free(text);
    }
    swv_profile_destroy(profile);
}

static void each_sample_gets_the_marker_of_its_own_activity(void **state)
{
    ADD(*state, IN(GC), LOOP, F, HELPER, DEEPER);
    ADD(*state, IN(JIT), LOOP, F, HELPER, DEEPER);
    ADD(*state, IN(COMPILER), LOOP, F, HELPER, DEEPER);
    ADD(*state, IN(JIT), LOOP, F, HELPER, DEEPER);
    ADD(*state, IN(GC), LOOP, F, HELPER, DEEPER, library("free"));
    assert_paths(*state, 0,
                 "f;[garbage collector]\nf\nf;[JIT compiler]\nf\nf;[garbage collector];free\n");
}

static void the_collector_is_put_over_nothing_that_came_before_it(void **state)
{
    ADD(*state, IN(GC), LOOP, F, HELPER, library("flush"), native("lua_gc", 0));
    ADD(*state, IN(GC), LOOP, F, HELPER, library("flush"), native("lua_gc", 0), DEEPER);
    ADD(*state, IN(GC), LOOP, F, builtin("[garbage collector]"), DEEPER);
    assert_paths(*state, 0,
                 "f;flush;lua_gc\nf;flush;lua_gc;[garbage collector]\nf;[garbage collector]\n");
}

static void no_other_function_is_blamed(void **state)
{
    swv_source_frame gap = {.name = "[native frames missing]", .flags = SWV_FRAME_GAP};
    ADD(*state, IN(NATIVE), LOOP, F, library("qsort"), HELPER, DEEPER);
    ADD(*state, IN(NATIVE), library("qsort"), HELPER, library("strcmp"));
    ADD(*state, IN(NATIVE), LOOP, F, gap, HELPER);
    ADD(*state, SAMPLE(.stack_flags = SWV_STACK_VM_LOST), LOOP, F, HELPER);
    ADD(*state, SAMPLE(.stack_flags = SWV_STACK_VM_TRIMMED), LOOP, F, HELPER);
    ADD(*state, IN(NATIVE), script("f", "a.lua", 1, 2, SWV_FRAME_UNPLACED), HELPER);
    assert_paths(*state, 0,
                 "f;qsort;[VM internals]\n"
                 "qsort;[VM internals];strcmp\n"
                 "f;[native frames missing];[VM internals]\n"
                 "[VM frames lost];f;[VM internals]\n"
                 "f;[innermost VM frames missing]\n"
                 "[unplaced VM frames];f;[native stack, order unknown];[VM internals]\n");
}

static void a_program_with_a_vm_linked_in_keeps_its_own_functions(void **state)
{
    swv_source_frame loop = in(&host_module, "server+0x1", SWV_FRAME_VM_INTERNAL);
    swv_source_frame own = in(&host_module, "server+0x2", 0);
    swv_source_frame vms = in(&host_module, "server+0x3", 0);
    ADD(*state, IN(NATIVE), own);
    ADD(*state, IN(NATIVE), own, loop, F, own);
    ADD(*state, IN(INTERPRETER), own, loop, F, vms);
    ADD(*state, IN(GC), own, loop, F, vms, vms);
    ADD(*state, IN(INTERPRETER), loop, F, in(&host_module, "allocate", 0), own);
    assert_paths(*state, 0,
                 "server+0x2\nserver+0x2;f;server+0x2\nserver+0x2;f\n"
                 "server+0x2;f;[garbage collector]\nf;allocate;server+0x2\n");
}

static void a_name_alone_makes_no_file_a_vm(void **state)
{
    ADD(*state, IN(NATIVE), native("main", 0), HELPER);
    assert_paths(*state, 0, "main;lua+0x2\n");
}

static void hosts_know_the_files_of_their_vms(void **state)
{
    (void)state;
    static const char *const vms[] = {"lua5.4",  "luajit",     "libluajit-5.1.so.2", "liblua.so",
                                      "lua-5.3", "python3.11", "libnode.so.108",     "node"};
    static const char *const others[] = {"luatex", "liblua-server.so", "nodemon", "redis-server"};
    for (size_t i = 0; i < sizeof vms / sizeof *vms; i++)
        assert_true(swvi_is_vm_alone(vms[i]));
    for (size_t i = 0; i < sizeof others / sizeof *others; i++)
        assert_false(swvi_is_vm_alone(others[i]));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(they_go_to_the_frame_that_they_serve),
        TEST(they_show_on_request_and_in_formats_for_programs),
        TEST(each_sample_gets_the_marker_of_its_own_activity),
        TEST(the_collector_is_put_over_nothing_that_came_before_it),
        TEST(no_other_function_is_blamed),
        TEST(a_program_with_a_vm_linked_in_keeps_its_own_functions),
        TEST(a_name_alone_makes_no_file_a_vm),
        TEST(hosts_know_the_files_of_their_vms),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
