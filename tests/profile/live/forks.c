/* A fork that comes while the profiler's own thread is listing modules. */
#include <dlfcn.h>
#include <link.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#include <stackweave/profiler.h>

#include "tests/support/test.h"

typedef int each_fn(struct dl_phdr_info *, size_t, void *);

static sem_t has_the_lock;
static atomic_bool lingers;

static int linger(struct dl_phdr_info *info, size_t size, void *user)
{
    (void)info, (void)size, (void)user;
    sem_post(&has_the_lock);
    usleep(20000);
    return 1;
}

/* Stands in for the C library's, and first holds its lock for long enough to fork meanwhile. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): its names are reserved */
int dl_iterate_phdr(each_fn *each, void *user)
{
    static int (*next)(each_fn *, void *);
    if (!next)
        next = (int (*)(each_fn *, void *))dlsym(RTLD_NEXT, "dl_iterate_phdr");
    if (lingers && gettid() != getpid())
        next(linger, NULL);
    return next(each, user);
}

static void leaves_the_child_able_to_load_libraries(void **state)
{
    (void)state;
    if (SANITIZED)
        skip_because("a sanitizer lists modules before this program can stand in for that call");
    swv_profiler *profiler;
    sem_init(&has_the_lock, 0, 0);
    assert_int_equal(swv_profiler_start(NULL, &profiler), 0);
    lingers = true;
    for (int round = 0; round < 6; round++) {
        sem_wait(&has_the_lock);
        pid_t child = fork();
        if (child == 0) {
            alarm(20);
            _exit(dlopen("libresolv.so.2", RTLD_NOW) ? 0 : 1);
        }
        int status;
        assert_int_equal(waitpid(child, &status, 0), child);
        assert_int_equal(status, 0);
    }
    lingers = false;
    assert_int_equal(swv_profiler_stop(profiler, NULL), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(leaves_the_child_able_to_load_libraries)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
