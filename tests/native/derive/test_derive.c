/* Derived frames against a shadow stack. bench/derive/shadow is the same at full length. */
#include <dlfcn.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <stackweave/stackweave.h>

#include "base/recovery.h"
#include "tests/native/derive/patterns.h"
#include "tests/native/derive/tally.h"
#include "tests/support/test.h"

static void nothing_is_loaded_in_a_sandbox(void **state)
{
    (void)state;
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_openat, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    struct sock_fprog filter = {ARRAY_LENGTH(rules), rules};
    pid_t child = fork();
    if (!child) {
        swvi_recovery->began_filtered = false; /* even if the tests run in a container */
        _exit(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
              prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) || swv_decoder_load() != -EPERM);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static void loading_leaves_no_trace(void **state)
{
    (void)state;
    errno = EDOM;
    assert_int_equal(swv_decoder_load(), 0);
    assert_int_equal(errno, EDOM);
    assert_null(dlerror());
    assert_null(dlsym(RTLD_DEFAULT, "ZydisDecoderInit"));
}

static void compiled_code(void **state)
{
    (void)state;
    if (SANITIZED)
        skip_because("the sanitizer's interceptors cannot be interrupted by themselves");
    const char *paths[] = {TEST_LIB_DIR "/shapes-gcc.so", TEST_LIB_DIR "/shapes-clang.so"};
    for (size_t i = 0; i < ARRAY_LENGTH(paths); i++) {
        void (*run)(void *) = dlsym(dlopen(paths[i], RTLD_LAZY), "shapes_run");
        /* This first run also goes through the lazy binder. */
        struct stepping closely = {.limit = 2000, .checks_registers = true, .checks_cache = true};
        assert_int_equal(tally_steps(run, (void *)(i + 3), closely).wrong, 0);

        struct tally tally = tally_steps(run, (void *)(i + 1), (struct stepping){.limit = 12000});
        assert_int_equal(tally.steps, 12000);
        assert_int_equal(tally.wrong + tally.skipped, 0);
        /* It spends long in calls that never return, from functions that no direct call reached. */
        assert_in_range(tally.exact, tally.steps * 2 / 3, tally.steps);
    }
}

/* A pattern keeps some of its return addresses off the stack, so those calls are left out. */
static void sljit_code(void **state)
{
    (void)state;
    if (SANITIZED)
        skip_because("the sanitizer's interceptors cannot be interrupted by themselves");
    if (!patterns_compile())
        skip_because("PCRE2 with its JIT is not installed");
    struct tally tally = tally_steps(patterns_run, NULL, (struct stepping){.limit = 12000});
    assert_int_equal(tally.steps, 12000);
    assert_int_equal(tally.wrong, 0);
    assert_true(tally.exact > tally.steps * 2 / 3);
    assert_true(tally.cut < tally.steps / 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nothing_is_loaded_in_a_sandbox),
        cmocka_unit_test(loading_leaves_no_trace),
        cmocka_unit_test(compiled_code),
        cmocka_unit_test(sljit_code),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
