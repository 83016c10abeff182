/* When a process image began, which decides whether it can have loaded a binary with no build ID.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "symbols/origin.h"
#include "tests/symbols/fixture.h"

/* A file's times, and a process's, are as coarse as the kernel's tick. */
static void let_a_tick_pass(void)
{
    usleep(30000);
}

static bool is_older_than(const char *path, pid_t pid)
{
    struct pool pool = {0};
    struct origin origin = swvi_origin_find(&pool, pid);
    struct stat status;
    swvi_pool_free(&pool);
    assert_int_equal(stat(path, &status), 0);
    return swvi_predates(&origin, &status);
}

static void a_worker_holds_what_its_parent_loaded_before_a_deploy(void **state)
{
    (void)state;
    let_a_tick_pass();
    shell("touch deployed");
    let_a_tick_pass();
    pid_t worker = fork();
    if (!worker) {
        bool is_older = is_older_than("deployed", getpid());
        raise(SIGSTOP);
        _exit(is_older);
    }
    int status;
    assert_int_equal(waitpid(worker, &status, WUNTRACED), worker);
    bool from_outside = is_older_than("deployed", worker);
    kill(worker, SIGCONT);
    assert_int_equal(waitpid(worker, &status, 0), worker);
    assert_false(from_outside);
    assert_int_equal(status, 0);
}

static void a_daemon_is_no_older_than_its_fork(void **state)
{
    (void)state;
    shell("mkfifo hold && touch earlier");
    let_a_tick_pass();
    int hold = open("hold", O_RDWR | O_CLOEXEC);
    shell("setsid -w sh -c '(read -r line <&3) >/dev/null 2>&1 & echo $! >pid' 3<hold");
    let_a_tick_pass();
    shell("touch later");
    char *text = read_file("pid", NULL);
    pid_t pid = (pid_t)strtol(text, NULL, 10);
    bool earlier = is_older_than("earlier", pid), later = is_older_than("later", pid);
    close(hold);
    free(text);
    assert_true(earlier);
    assert_false(later);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fixture_test(a_worker_holds_what_its_parent_loaded_before_a_deploy),
        fixture_test(a_daemon_is_no_older_than_its_fork),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
