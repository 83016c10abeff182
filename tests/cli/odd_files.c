/* Profiles and crash reports of libraries that are hard to unwind, or whose files are hard to
 * reach. */
#include "tests/native/indexing/odd_files.h"

#include <unistd.h>

#include "tests/support/profiles.h"

#define LIBRARY                                                        \
    "gcc -O2 -fPIC -shared -D_GNU_SOURCE -I" SOURCE_DIR " " SOURCE_DIR \
    "/tests/cli/odd_library.c -o lib.so "
#define HOST TEST_BIN_DIR "/odd_host "
#define EMBEDDER TEST_BIN_DIR "/odd_embedder "
#define RELOADER TEST_BIN_DIR "/reloader "
#define CATCH STACKWEAVE_COMMAND " catch -- "
#define WHOLE ";main;outer;middle;leaf"

static const char *const ways[] = {"memfd", "deleted"};

/* With no capability, root can open no more of /proc than anybody else. */
static const char *as_a_user(void)
{
    return geteuid() ? "" : "setpriv --bounding-set=-all --inh-caps=-all ";
}

static void assert_profile(const char *command, const char *arguments, const char *stack)
{
    SHELL("rm -f out.folded && %s%s%s", as_a_user(), command, arguments);
    assert_at_least(weight_of(stack), 40);
}

static void assert_crash_report(const char *command, const char *how, const char *last_word)
{
    struct run run = run_command(60, "%s%s%s doomed %s", as_a_user(), command, how, last_word);
    const char *at = run.err;
    static const char *const lines[] = {"with names", " leaf",   " middle",
                                        " outer",     " doomed", " main"};
    for (size_t i = 0; i < ARRAY_LENGTH(lines); i++) {
        assert_contains(at, lines[i]);
        at = strstr(at, lines[i]);
    }
    run_free(&run);
}

static void names_libraries_that_have_no_path(void **state)
{
    (void)state;
    for (int has_id = 0; has_id <= 1; has_id++) {
        SHELL(LIBRARY "-Wl,--build-id=%s", has_id ? "sha1" : "none");
        assert_profile(RECORD "-- " HOST, has_id ? "memfd outer" : "deleted outer", WHOLE);
        assert_profile(RECORD "-- " HOST, has_id ? "deleted outer" : "memfd outer", WHOLE);
        for (size_t i = 0; i < ARRAY_LENGTH(ways); i++)
            assert_crash_report(CATCH HOST, ways[i], "");
    }
}

/* The two have the same path, address and program headers. */
static void a_library_that_is_nearly_the_last_one_has_its_own_names(void **state)
{
    (void)state;
    SHELL(LIBRARY
          "-Wl,--build-id=none,-z,separate-code -Ddoomed=doomer -Dleaf=twig && mv lib.so next.so");
    SHELL(LIBRARY "-Wl,--build-id=none,-z,separate-code");
    assert_profile(RECORD "-- " HOST, "memfd outer", ";middle[^;]*;leaf");
    assert_at_least(weight_of(";middle[^;]*;twig"), 40);
    SHELL(LIBRARY "-Wl,--build-id=none,-z,noseparate-code");
    assert_profile(RECORD "-- " HOST, "memfd outer", WHOLE);
}

/* Nothing that the loader maps tells these two apart. */
static void so_has_one_that_differs_only_in_its_file(void **state)
{
    (void)state;
    static const char *const ways_to_run[] = {"-- " RELOADER "anew", "-- " RELOADER "over",
                                              "--native-only -- " RELOADER "anew"};
    SHELL(LIBRARY "-Wl,--build-id=none && mv lib.so a");
    SHELL(LIBRARY "-Wl,--build-id=none -Dleaf=twig && mv lib.so b");
    for (size_t i = 0; i < ARRAY_LENGTH(ways_to_run); i++) {
        SHELL("rm -f out.* && " STACKWEAVE_COMMAND " record -o out.swv %s a b", ways_to_run[i]);
        SHELL(STACKWEAVE_COMMAND " export out.swv --thread a -o out.folded");
        assert_int_equal(weight_of("twig"), 0);
        SHELL(STACKWEAVE_COMMAND " export out.swv --thread b -o out.folded");
        assert_int_equal(weight_of("leaf"), 0);
        assert_at_least(weight_of(";middle;twig"), 40);
    }
}

static void an_embedder_names_them_too(void **state)
{
    (void)state;
    if (SANITIZED)
        skip_because("the sanitizer reports the crash itself");
    SHELL(LIBRARY ONLY_DEBUG_FRAME);
    assert_profile(EMBEDDER, "memfd outer profiled", WHOLE);
    assert_profile(EMBEDDER, "deleted outer profiled", WHOLE);
    for (size_t i = 0; i < ARRAY_LENGTH(ways); i++)
        assert_crash_report(EMBEDDER, ways[i], "guarded");
}

/* The host asks whether its library is described, since a guess could find the same frames. */
static void indexes_a_library_as_it_is_loaded(void **state)
{
    (void)state;
    if (SANITIZED)
        skip_because("the sanitizer's runtime must be the first library");
    SHELL(LIBRARY ONLY_DEBUG_FRAME " -Wl,--build-id && mkdir elsewhere && "
                                   "objcopy --only-keep-debug lib.so elsewhere/lib.so.debug");
    SHELL(RECORD "-- " EMBEDDER "plain outer described");
    SHELL(CATCH EMBEDDER "plain outer described");
    SHELL(RECORD "-- " TEST_BIN_DIR "/described-pie && " CATCH TEST_BIN_DIR "/described-pie");
    SHELL("strip lib.so && ! " RECORD "-- " EMBEDDER "plain outer described");
    SHELL(RECORD "--debug-dir elsewhere -- env -i " EMBEDDER "plain outer described");
}

static void names_exports_without_section_headers(void **state)
{
    (void)state;
    static const char *const styles[] = {"gnu", "sysv"};
    for (size_t i = 0; i < ARRAY_LENGTH(styles); i++) {
        SHELL(LIBRARY "-Wl,--hash-style=%s", styles[i]);
        drop_section_headers("lib.so");
        assert_profile(RECORD "-- " HOST, "plain outer", ";main;outer;lib.so\\+0x[0-9a-f]+;lib.so");
    }
}

static void assert_doctor_says(const char *options, const char *text)
{
    struct run run = run_command(60, STACKWEAVE_COMMAND " doctor %s ./lib.so", options);
    assert_contains(run.out, text);
    run_free(&run);
}

static void doctor_says_what_can_be_unwound(void **state)
{
    (void)state;
    SHELL(LIBRARY);
    assert_doctor_says("", "lib.so: unwound by .eh_frame\n");
    drop_section_headers("lib.so");
    assert_doctor_says("", "lib.so: unwound by .eh_frame\n");
    SHELL(LIBRARY ONLY_DEBUG_FRAME " -nostartfiles -Wl,--no-ld-generated-unwind-info,--build-id");
    assert_doctor_says("", "lib.so: unwound by .debug_frame\n");
    SHELL("mkdir elsewhere && objcopy --only-keep-debug lib.so elsewhere/lib.so && strip lib.so");
    assert_doctor_says("", "lib.so: no unwind data\n");
    assert_doctor_says("--debug-dir elsewhere", "lib.so: unwound by .debug_frame, from /");
    SHELL("echo '.text; .fill 250000, 4, 0; .section .note.GNU-stack' > bare.s && " LIBRARY
          "bare.s");
    assert_doctor_says("", "lib.so: no unwind data for 99% of its code");
    SHELL("echo '.section .note.go.buildid; .long 0' >> bare.s && " LIBRARY "bare.s");
    assert_doctor_says("", "lib.so: unwound by Go's frame pointers and .eh_frame\n");
    SHELL("echo '.text; .cfi_startproc; .fill 250000, 4, 0; .cfi_endproc; .fill 500, 4, 0; "
          ".section .note.GNU-stack' > bare.s && " LIBRARY "bare.s -nostartfiles");
    assert_doctor_says("", "lib.so: unwound by .eh_frame, but for 2000 bytes of its code\n");
}

#define scratch_test(test) \
    cmocka_unit_test_setup_teardown(test, enter_scratch_folder, leave_scratch_folder)

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(names_libraries_that_have_no_path),
        scratch_test(a_library_that_is_nearly_the_last_one_has_its_own_names),
        scratch_test(so_has_one_that_differs_only_in_its_file),
        scratch_test(an_embedder_names_them_too),
        scratch_test(indexes_a_library_as_it_is_loaded),
        scratch_test(names_exports_without_section_headers),
        scratch_test(doctor_says_what_can_be_unwound),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
