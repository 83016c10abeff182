/* The names and lines of JavaScript frames, in the node that is the first argument. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/object.h"
#include "hosts/binary.h"

#include "tests/support/test.h"

#define SCRIPTS SOURCE_DIR "/tests/hosts/v8/"
#define RECORD STACKWEAVE_COMMAND " record -F 2000 -o out.folded -o out.gecko.json -- "
#define CAPTURER TEST_LIB_DIR "/v8_capturer.node"

static const char *node;

static void expect_ok(struct run run)
{
    if (run.status != 0 || strcmp(run.out, "ok\n") != 0)
        fail_msg("status %d: %s%s", run.status, run.out, run.err);
    run_free(&run);
}

static void names_and_lines_agree_with_error_stack(void **state)
{
    (void)state;
    expect_ok(run_command(
        120, "%s --allow-natives-syntax --expose-gc " SCRIPTS "names.js " CAPTURER, node));
}

static void methods_are_recorded_with_their_classes(void **state)
{
    (void)state;
    static const char *const expected[] = {
        ";Row.toJSON (classes.js:8)", ";Row.of (classes.js:9)",  ";Row.get size (classes.js:10)",
        ";Row.plain (classes.js:11)", ";helper (classes.js:11)", ";A.same (classes.js:13)",
        ";B.same (classes.js:13)"};
    expect_ok(run_command(120, RECORD "%s " SCRIPTS "classes.js", node));
    char *folded = read_file("out.folded", NULL);
    for (size_t i = 0; i < ARRAY_LENGTH(expected); i++)
        assert_contains(folded, expected[i]);
    free(folded);
}

static void long_patterns_are_cut_and_stay_apart(void **state)
{
    (void)state;
    expect_ok(run_command(120, RECORD "%s " SCRIPTS "patterns.js", node));
    char *folded = read_file("out.folded", NULL);
    assert_contains(folded, ";RegExp /(a|b){9}c/");
    assert_contains(folded, "\u00e9\u2026 #"); /* a whole character, and what tells twins apart */
    free(folded);
}

/* The script checks the recording of itself. */
static void record_and_check(const char *options, const char *script, const char *recording)
{
    expect_ok(run_command(120, RECORD "%s %s " SCRIPTS "%s", node, options, script));
    expect_ok(run_command(120, "%s " SCRIPTS "%s %s", node, script, recording));
}

static void inlined_calls_show_where_no_call_is_under_way(void **state)
{
    (void)state;
    record_and_check("--no-concurrent-recompilation", "hot.js", "out.folded");
}

static void a_call_that_is_inlined_in_a_loop_has_its_own_line(void **state)
{
    (void)state;
    record_and_check("--no-opt", "loops.js", "out.gecko.json");
}

static void the_collector_is_under_the_inlined_function_that_allocates(void **state)
{
    (void)state;
    record_and_check("--no-opt --max-semi-space-size=1", "makers.js", "out.folded");
}

/* From Node 24 the thread that forks is named MainThread. */
static void child_processes_add_no_line_to_the_summary(void **state)
{
    (void)state;
    struct run run = run_command(
        120, RECORD "%s -e 'child_process.execSync(\"true\"); console.log(\"ok\")'", node);
    assert_contains(run.err, "VM:       node: ");
    assert_null(strstr(strstr(run.err, "VM:  ") + 1, "VM:  "));
    expect_ok(run);
}

static void no_name_is_wrong_in_a_heap_that_is_being_compacted(void **state)
{
    (void)state;
    record_and_check("--stress-compaction --expose-gc", "churn.js", "out.folded");
}

static void a_text_that_cannot_be_read_gives_no_false_line(void **state)
{
    (void)state;
    record_and_check("--expose-gc", "young.js", "out.folded");
}

/* Where in its file a variable of V8's is. */
static off_t offset_in_file(const char *path, const char *symbol)
{
    struct swvi_binary binary;
    assert_true(swvi_binary_map(path, &binary));
    uintptr_t address = (uintptr_t)swvi_binary_find_exported(&binary, symbol) - binary.module.bias;
    const Elf64_Phdr *segment =
        swvi_segment_find(binary.dynamic.headers, binary.dynamic.header_count, address, 4);
    assert_non_null(segment);
    off_t offset = (off_t)(address - segment->p_vaddr + segment->p_offset);
    swvi_binary_close(&binary);
    return offset;
}

static void add_to_variable(const char *path, const char *symbol, int32_t difference)
{
    off_t offset = offset_in_file(path, symbol);
    int32_t value;
    int fd = open(path, O_RDWR);
    assert_int_equal(pread(fd, &value, sizeof value, offset), sizeof value);
    value += difference;
    assert_int_equal(pwrite(fd, &value, sizeof value, offset), sizeof value);
    close(fd);
}

/* Copies node to bin/, and V8 to lib/ if it is a library. `v8` then links to what holds V8. */
static const char copy_node[] =
    "const library = fs.readFileSync(\"/proc/self/maps\", \"utf8\").match(/\\S*libnode\\S*/)?.[0];"
    "const copy = library ? \"lib/\" + path.basename(library) : \"bin/node\";"
    "fs.mkdirSync(\"bin\"); fs.mkdirSync(\"lib\"); fs.copyFileSync(process.execPath, \"bin/node\");"
    "if (library) fs.copyFileSync(library, copy);"
    "fs.symlinkSync(copy, \"v8\"); fs.symlinkSync(path.dirname(library ?? \"/\"), \"others\");"
    "console.log(\"ok\")";

static void a_contradictory_build_is_refused_and_keeps_whole_stacks(void **state)
{
    (void)state;
    static const struct {
        const char *symbol;
        int32_t difference;
        const char *reason;
    } changes[] = {
        {"v8dbg_class_JSFunction__shared__SharedFunctionInfo", 8, "v8dbg_class_JSFunction__shared"},
        {"v8dbg_TaggedSize", -4, "its v8dbg_TaggedSize is 4, where that release has 8"},
        {"v8dbg_type_Script__SCRIPT_TYPE", -100, "which it cannot be"}};
    expect_ok(run_command(60, "%s -e '%s'", node, copy_node));
    for (size_t i = 0; i < ARRAY_LENGTH(changes); i++) {
        add_to_variable("v8", changes[i].symbol, changes[i].difference);
        struct run run = run_command(
            60, RECORD "env LD_LIBRARY_PATH=lib:others bin/node %s " SCRIPTS "refused.js",
            i ? "" : "--perf-basic-prof --interpreted-frames-native-stack");
        assert_contains(run.err, changes[i].reason);
        expect_ok(run);
        expect_ok(run_command(60, "%s " SCRIPTS "refused.js out.folded", node));
        add_to_variable("v8", changes[i].symbol, -changes[i].difference);
    }
    /* V8 itself would not start with another version. */
    add_to_variable("v8", "_ZN2v88internal7Version6major_E", 50);
    struct run run = run_command(60, RECORD "env LD_LIBRARY_PATH=lib:others bin/node --version");
    assert_contains(run.err, "it is not the V8 of Node");
    run_free(&run);
}

int main(int count, char **arguments)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_and_lines_agree_with_error_stack),
        cmocka_unit_test(methods_are_recorded_with_their_classes),
        cmocka_unit_test(long_patterns_are_cut_and_stay_apart),
        cmocka_unit_test(inlined_calls_show_where_no_call_is_under_way),
        cmocka_unit_test(a_call_that_is_inlined_in_a_loop_has_its_own_line),
        cmocka_unit_test(the_collector_is_under_the_inlined_function_that_allocates),
        cmocka_unit_test(child_processes_add_no_line_to_the_summary),
        cmocka_unit_test(no_name_is_wrong_in_a_heap_that_is_being_compacted),
        cmocka_unit_test(a_text_that_cannot_be_read_gives_no_false_line),
        cmocka_unit_test(a_contradictory_build_is_refused_and_keeps_whole_stacks),
    };
    node = count > 1 ? arguments[1] : "node";
    if (SANITIZED || (*node == '/' && access(node, X_OK) != 0)) {
        puts(SANITIZED ? "skipped: a stock node cannot load sanitized code"
                       : "skipped: this node is absent; scripts/extras/node installs it");
        return 77;
    }
    return cmocka_run_group_tests(tests, enter_scratch_folder, leave_scratch_folder);
}
