/* Each tool sees published code, and does not see it otherwise. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "jitreg/jitdump.h"
#include "tests/jitreg/generated.h"
#include "tests/support/test.h"

#define HOST EMULATOR " " TEST_BIN_DIR "/published"

/* LeakSanitizer cannot run under a debugger. */
#define GDB_WITH(options)                                                              \
    "ASAN_OPTIONS=detect_leaks=0 ${GDB:-gdb} -nx -batch -iex 'set debuginfod enabled " \
    "off' " options                                                                    \
    "-ex 'break stop_here' -ex run -ex bt -ex continue -ex bt -ex continue --args "
#define GDB GDB_WITH("")
#define ATTACHING_GDB                                                                          \
    "ASAN_OPTIONS=detect_leaks=0 DEBUGGER=\"${GDB:-gdb} -nx -batch -iex 'set debuginfod "      \
    "enabled off' -ex 'set var *(int *)&attached = 1' -ex 'break stop_here' -ex continue -ex " \
    "bt\" "

static struct run run;

static const char *output_of(const char *command)
{
    run_free(&run);
    run = run_command(120, "%s", command);
    return run.out;
}

static bool works(const char *command)
{
    output_of(command);
    return run.status == 0;
}

static void backtrace_passes_through(void **state)
{
    (void)state;
    assert_string_equal(output_of(HOST " backtrace on"), "passed\npassed\n");
    assert_string_equal(output_of(HOST "_own_libgcc backtrace on"), "passed\npassed\n");
    assert_string_equal(output_of(HOST " backtrace off"), "");
}

static void an_exception_passes_through(void **state)
{
    (void)state;
    assert_string_equal(output_of(HOST " throw on"), "caught\ncaught\n");
    assert_string_equal(output_of(HOST "_own_libgcc throw on"), "caught\ncaught\n");
    assert_string_equal(output_of("ulimit -c 0; " HOST " throw off"), "");
    assert_contains(run.err, "terminate called");
}

/* As under `stackweave record`, whose agent cannot see the host's private libgcc. */
static void an_exception_passes_through_when_another_copy_owns_the_registry(void **state)
{
    (void)state;
    if (EMULATED)
        skip_because("LD_PRELOAD would reach the emulator");
    assert_string_equal(output_of("ASAN_OPTIONS=verify_asan_link_order=0 LD_PRELOAD=" SHARED_CORE
                                  " " HOST "_own_libgcc throw on"),
                        "caught\ncaught\n");
}

static void a_hosts_eh_frame_keeps_its_landing_pads(void **state)
{
    (void)state;
    assert_string_equal(output_of(HOST " eh_frame on"), "copy\ncleaned up\ncaught\n");
    assert_string_equal(output_of(HOST " eh_frame off"), "original\ncleaned up\ncaught\n");
}

static void unw_step_passes_through(void **state)
{
    (void)state;
    if (!WITH_LIBUNWIND)
        skip_because("built without libunwind");
    assert_string_equal(output_of(HOST "_libunwind libunwind on"), "passed\npassed\n");
    assert_string_equal(output_of(HOST "_libunwind libunwind off"), "");
}

static void assert_gdb_passes_through(const char *command)
{
    const char *at = output_of(command);
    for (int round = 0; round < 2; round++) {
        const char *parts[] = {"#1 ", round ? " in generated_second ()" : " in generated_first ()",
                               "#2 ", "through_stub",
                               "#3 ", "main"};
        for (size_t i = 0; i < ARRAY_LENGTH(parts); i++) {
            assert_contains(at, parts[i]);
            at = strstr(at, parts[i]);
        }
    }
    assert_null(strstr(run.out, "??"));
}

static void gdb_names_the_frame_and_goes_on(void **state)
{
    (void)state;
    if (EMULATED || !works("${GDB:-gdb} -nx -batch -ex run /bin/true | grep 'exited normally'"))
        skip_because("gdb is absent, or may not trace");
    assert_gdb_passes_through(GDB HOST " gdb on");
    assert_gdb_passes_through(GDB HOST "_beside_shared gdb on");
    assert_contains(run.out, "own list intact");
    assert_gdb_passes_through(GDB HOST "_beside_unexported gdb on");
    assert_gdb_passes_through(GDB HOST "_beside_static gdb on");
    assert_contains(run.out, "own list intact");
    assert_null(strstr(output_of(GDB HOST " gdb off"), "generated_"));
    assert_contains(output_of(ATTACHING_GDB HOST "_beside_shared attach on | cat"),
                    " in generated_earlier ()");
    assert_contains(run.out, "own list intact");
}

static const char *extras;

static void so_does_gdb_15(void **state)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/gdb-15/bin/gdb", extras);
    setenv("GDB", path, 1);
    gdb_names_the_frame_and_goes_on(state);
    /* The agent then owns the registry. */
    assert_gdb_passes_through(GDB_WITH("-ex 'set environment LD_PRELOAD=" AGENT "' ") HOST
                              "_own_libgcc gdb on");
}

static void an_exception_passes_through_llvms_libunwind(void **state)
{
    (void)state;
    if (access(TEST_BIN_DIR "/published_llvm", X_OK) != 0)
        skip_because("LLVM's libunwind is not in build/extras");
    assert_contains(output_of("LD_DEBUG=bindings " HOST "_llvm throw on 2>&1 | "
                              "grep _Unwind_RaiseException"),
                    "libunwind.so.1");
    assert_string_equal(output_of(HOST "_llvm throw on"), "caught\ncaught\n");
    assert_string_equal(output_of(HOST "_llvm backtrace on"), "passed\npassed\n");
    assert_string_equal(output_of(HOST "_own_llvm throw on"), "caught\ncaught\n");
    assert_string_equal(output_of("LD_PRELOAD=" SHARED_CORE " " HOST "_own_llvm throw on"),
                        "caught\ncaught\n");
    assert_string_equal(output_of("ulimit -c 0; " HOST "_llvm throw off"), "");
}

/* HOME keeps perf's cache of binaries in the scratch folder. */
#define PERF "HOME=$PWD DEBUGINFOD_URLS= perf "
#define RECORD "JITDUMPDIR=$PWD " PERF "record -q -N -k mono -e cpu-clock:u -o perf.data "

static void need_perf(void)
{
    if (EMULATED || !works(RECORD "true"))
        skip_because("perf is absent, or the kernel forbids it");
}

static void perf_names_the_function_by_the_map(void **state)
{
    (void)state;
    need_perf();
    assert_contains(output_of("pid=$(" RECORD HOST " map on); " PERF
                              "report --stdio --sort symbol; rm /tmp/perf-$pid.map"),
                    "[.] generated_spin");
}

static void perf_names_the_function_and_line_by_the_dump(void **state)
{
    (void)state;
    need_perf();
    output_of(RECORD HOST " dump on && " PERF "inject --jit -i perf.data -o jit.data && " PERF
                          "report -i jit.data --stdio --sort symbol,srcline -S generated_spin");
    assert_contains(run.out, "generated_spin");
    assert_contains(run.out, "spin.toy:42");
}

/* The stubs keep no frame pointer, so only their unwind data leads to their callers. */
static void perf_unwinds_through_the_dump(void **state)
{
    (void)state;
    need_perf();
    output_of(RECORD "-F 500 --call-graph dwarf,2048 " HOST " dump_calls on && " PERF
                     "inject --jit -i perf.data -o jit.data && " PERF
                     "script -i jit.data --no-inline -F ip,sym | awk '{ printf \"%s%s\", $2, NF ? "
                     "\";\" : \"\\n\" }'");
    assert_contains(run.out, "\ngenerated_spin;call_spin;generated_call;spin_in_calls;main;");
    assert_null(strstr(run.out, "generated_spin;\n"));
}

/* Returns how many bytes after its code the last record of unwind data claims for perf. */
static uint64_t last_mapped_size(void)
{
    char path[64];
    size_t size;
    snprintf(path, sizeof path, "jit-%d.dump", getpid());
    char *file = read_file(path, &size);
    struct dump_unwind record, last = {.mapped_size = 1};
    for (size_t at = sizeof(struct dump_header); at < size; at += record.record.size) {
        memcpy(&record, file + at, sizeof record);
        last = record.record.type == DUMP_UNWIND ? record : last;
    }
    free(file);
    return last.mapped_size;
}

static void unwind_data_hides_no_neighbour_from_perf(void **state)
{
    (void)state;
    char *page = generate(call_stub, sizeof call_stub);
    setenv("JITDUMPDIR", ".", 1);
    swv_code *codes[2];
    for (int i = 1; i >= 0; i--) {
        swv_code_desc desc = describe_call_stub(page + 64 * i, "f");
        desc.publish = SWV_PUBLISH_JITDUMP;
        assert_int_equal(swv_code_register(&desc, &codes[i]), 0);
        assert_in_range(last_mapped_size(), i ? 64 : 0, i ? 128 : 0);
    }
    assert_int_equal(swv_code_unregister(codes[0]) || swv_code_unregister(codes[1]), 0);
}

static int publish_once(uint32_t tool, const char *name)
{
    swv_code *code;
    swv_code_desc desc = describe(call_stub, sizeof call_stub, name);
    desc.publish = tool;
    int error = swv_code_register(&desc, &code);
    return error ? error : swv_code_unregister(code);
}

static void assert_only_a_plain_file_is_written(uint32_t tool, const char *path)
{
    char victim[80];
    snprintf(victim, sizeof victim, "%s.victim", path);
    write_file(victim, "precious", 8);
    unlink(path);
    assert_int_equal(symlink(victim, path), 0);
    assert_int_equal(publish_once(tool, "f"), -ELOOP);
    assert_int_equal(unlink(path) || link(victim, path), 0);
    assert_int_equal(publish_once(tool, "f"), -EPERM);
    assert_int_equal(unlink(path) || mkfifo(path, 0600), 0);
    assert_int_equal(publish_once(tool, "f"), -EPERM);
    char *text = read_file(victim, NULL);
    assert_string_equal(text, "precious");
    free(text);
    assert_int_equal(unlink(path) || unlink(victim), 0);
    assert_int_equal(publish_once(tool, "two\nlines"), 0);
}

static void files_are_not_written_through_links(void **state)
{
    (void)state;
    char path[64], expected[64];
    setenv("JITDUMPDIR", ".", 1);
    snprintf(path, sizeof path, "jit-%d.dump", getpid());
    assert_only_a_plain_file_is_written(SWV_PUBLISH_JITDUMP, path);

    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    assert_only_a_plain_file_is_written(SWV_PUBLISH_PERF_MAP, path);
    char *text = read_file(path, NULL);
    unlink(path);
    snprintf(expected, sizeof expected, "%lx %zx two lines\n", (unsigned long)call_stub,
             sizeof call_stub);
    assert_string_equal(text, expected);
    free(text);
}

static void a_limit_on_file_size_does_not_end_the_host(void **state)
{
    (void)state;
    char path[64];
    struct rlimit limit;
    setenv("JITDUMPDIR", ".", 1);
    getrlimit(RLIMIT_FSIZE, &limit);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, limit.rlim_max});
    int map = publish_once(SWV_PUBLISH_PERF_MAP, "f"),
        dump = publish_once(SWV_PUBLISH_JITDUMP, "f");
    setrlimit(RLIMIT_FSIZE, &limit);
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    unlink(path);
    assert_int_equal(map, -EFBIG);
    assert_int_equal(dump, -EFBIG);
}

static void unreadable_code_is_not_dumped(void **state)
{
    (void)state;
    void *page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    swv_code_desc desc = describe(page, sizeof call_stub, "f");
    desc.publish = SWV_PUBLISH_JITDUMP;
    setenv("JITDUMPDIR", ".", 1);
    assert_int_equal(swv_code_register(&desc, NULL), -EFAULT);
    munmap(page, 1);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest with_extras[] = {
        cmocka_unit_test(so_does_gdb_15),
        cmocka_unit_test(an_exception_passes_through_llvms_libunwind),
    };
    extras = argv[1];
    if (argc > 1)
        return cmocka_run_group_tests(with_extras, enter_scratch_folder, leave_scratch_folder);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(backtrace_passes_through),
        cmocka_unit_test(an_exception_passes_through),
        cmocka_unit_test(an_exception_passes_through_when_another_copy_owns_the_registry),
        cmocka_unit_test(a_hosts_eh_frame_keeps_its_landing_pads),
        cmocka_unit_test(unw_step_passes_through),
        cmocka_unit_test(gdb_names_the_frame_and_goes_on),
        cmocka_unit_test(perf_names_the_function_by_the_map),
        cmocka_unit_test(perf_names_the_function_and_line_by_the_dump),
        cmocka_unit_test(perf_unwinds_through_the_dump),
        cmocka_unit_test(unwind_data_hides_no_neighbour_from_perf),
        cmocka_unit_test(files_are_not_written_through_links),
        cmocka_unit_test(a_limit_on_file_size_does_not_end_the_host),
        cmocka_unit_test(unreadable_code_is_not_dumped),
    };
    return cmocka_run_group_tests(tests, enter_scratch_folder, leave_scratch_folder);
}
