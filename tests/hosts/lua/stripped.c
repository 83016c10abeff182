/* A Lua that is linked into a stripped program or library, with and without its debug file. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "tests/support/profiles.h"

#define SOURCE "'" SOURCE_DIR "/tests/hosts/lua/linked_in.c'"
#define BUILD_ID "0123456789abcdef"
#define WITH_ID "-Wl,--build-id=0x" BUILD_ID
#define UNREAD " is present but unread"

struct vm {
    const char *name, *flags;
};

/* Leaves the symbols in debug/FILE.debug alone. */
static void build(const struct vm *vm, const char *file, const char *flags)
{
    if (SANITIZED)
        skip_because("a program that is not sanitized cannot use this build's library");
    run_expecting(0,
                  "rm -rf ./* && mkdir debug && " C_COMPILER " -O1 " SOURCE " %s %s -lm -o %s && "
                  "objcopy --only-keep-debug %s debug/%s.debug && strip %s",
                  vm->flags, flags, file, file, file, file);
}

static void expect(const char *command, const char *text)
{
    struct run run = run_command(WATCHDOG_SECONDS, "ulimit -c 0; %s 2>&1", command);
    assert_contains(run.out, text);
    run_free(&run);
}

static void expect_frames(const char *command)
{
    run_expecting(0, "%s", command);
    assert_at_least(weight_of(";slow \\("), 100);
    assert_false(report_holds("", UNREAD));
}

static void a_program_is_read_through_its_debug_file(void **vm)
{
    build(*vm, "host", WITH_ID);
    run_expecting(0, "mkdir -p debug/.build-id/01 && "
                     "mv debug/host.debug debug/.build-id/01/23456789abcdef.debug");
    expect_frames(RECORD "--debug-dir debug -- ./host");
    expect(STACKWEAVE_COMMAND " catch --debug-dir debug -- ./host crash", " slow ");
    expect(STACKWEAVE_COMMAND " doctor --debug-dir debug ./host", " is recognised");
}

static void a_debug_link_serves_without_a_build_id(void **vm)
{
    build(*vm, "host", "-Wl,--build-id=none");
    run_expecting(0, "objcopy --add-gnu-debuglink=debug/host.debug host && mv debug .debug");
    expect_frames(RECORD "-- ./host");
    run_expecting(0, "echo >>.debug/host.debug && " RECORD "-- ./host");
    assert_true(report_holds("", UNREAD));
}

static void a_file_that_debuginfod_has_fetched_serves(void **vm)
{
    build(*vm, "host", WITH_ID);
    run_expecting(0, "mkdir " BUILD_ID " && mv debug/host.debug " BUILD_ID "/debuginfo");
    expect_frames("DEBUGINFOD_CACHE_PATH=$PWD " RECORD "-- ./host");
}

/* The addresses in another build's debug file would be called. */
static void a_program_is_named_without_its_own_debug_file(void **vm)
{
    char text[64];
    snprintf(text, sizeof text, " %s in host" UNREAD, ((const struct vm *)*vm)->name);
    build(*vm, "host", WITH_ID);
    run_expecting(0, C_COMPILER " -O0 " SOURCE " %s -lm -o debug/host.debug",
                  ((const struct vm *)*vm)->flags);
    expect(RECORD "--debug-dir debug -- ./host", text);
    assert_int_equal(weight_of(";slow \\(|not yet read"), 0);
    assert_true(report_holds("", "install its debug package, or give --debug-dir"));
    expect(STACKWEAVE_COMMAND " doctor ./host", text);
}

static void a_library_is_read_or_named(void **vm)
{
    build(*vm, "plugin.so", WITH_ID " -DLIBRARY -shared -fPIC -Wl,--exclude-libs,ALL");
    run_expecting(0, "echo 'int run_script(int); int main(int c) { return run_script(c > 1); }' |"
                     " " C_COMPILER " -w -o host -x c - -x none ./plugin.so");
    expect_frames(RECORD "--debug-dir debug -- ./host");
    expect(STACKWEAVE_COMMAND " catch --debug-dir debug -- ./host crash", " slow ");
    expect(STACKWEAVE_COMMAND " doctor --debug-dir debug ./host", "recognised in plugin.so");
    expect(RECORD "-- ./host", "VM:       host: Lua in plugin.so" UNREAD);
    expect(STACKWEAVE_COMMAND " doctor ./plugin.so", "Lua in plugin.so" UNREAD);
}

static void a_program_that_attaches_itself_is_read(void **vm)
{
    build(*vm, "host",
          "-DATTACHES -I'" SOURCE_DIR "/include' '" CORE "' -Wl,-rpath,$(dirname '" CORE "')");
    expect_frames(RECORD "-- ./host");
    expect(STACKWEAVE_COMMAND " doctor ./host", "If the program attaches it itself");
}

static void our_own_library_is_not_taken_for_a_lua(void **unused)
{
    (void)unused;
    expect(STACKWEAVE_COMMAND " doctor '" CORE "'", "it holds no VM that we know");
}

static void doctor_names_the_packages_that_lack_debug_files(void **unused)
{
    (void)unused;
    if (access("/var/lib/dpkg/info/lua5.4.list", F_OK) != 0)
        skip_because("lua5.4 does not come from a Debian package");
    expect(STACKWEAVE_COMMAND " doctor /usr/bin/lua5.4", "for these packages: lua5.4");
}

#define TEST(function, vm)                                                          \
    {                                                                               \
        .name = #vm ": " #function, .test_func = (function), .initial_state = &(vm) \
    }

int main(void)
{
    static struct vm puc = {"Lua", "$(pkg-config --cflags lua5.4) -l:liblua5.4.a"};
    static struct vm jit = {"LuaJIT", "$(pkg-config --cflags luajit) -l:libluajit-5.1.a"};
    const struct CMUnitTest tests[] = {
        TEST(a_program_is_read_through_its_debug_file, puc),
        TEST(a_program_is_read_through_its_debug_file, jit),
        TEST(a_program_is_named_without_its_own_debug_file, puc),
        TEST(a_program_is_named_without_its_own_debug_file, jit),
        TEST(a_debug_link_serves_without_a_build_id, puc),
        TEST(a_file_that_debuginfod_has_fetched_serves, puc),
        TEST(a_library_is_read_or_named, puc),
        TEST(a_program_that_attaches_itself_is_read, puc),
        cmocka_unit_test(our_own_library_is_not_taken_for_a_lua),
        cmocka_unit_test(doctor_names_the_packages_that_lack_debug_files),
    };
    return cmocka_run_group_tests(tests, enter_scratch_folder, leave_scratch_folder);
}
