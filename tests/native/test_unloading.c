/* A library is looked up at every instruction of the dlclose that unloads it. */
#include <dlfcn.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/arch.h"
#include "tests/native/frames.h"
#include "tests/support/step.h"

static uintptr_t function;
static size_t found, stale, stale_found;

static bool is_mapped(void)
{
    uintptr_t page = function & -(uintptr_t)getauxval(AT_PAGESZ);
    return swvi_syscall(SYS_msync, (long)page, 1, MS_ASYNC, 0, 0, 0) == 0;
}

static void look_up(ucontext_t *context, void *library)
{
    (void)context, (void)library;
    struct dl_find_object object;
    uintptr_t start;
    size_t length;
    bool answered = swv_function_range(function, &start, &length) == 0;
    found += answered;
    if (!is_mapped() && _dl_find_object((void *)function, &object) == 0) {
        stale++;
        stale_found += answered;
    }
}

static void unload(void *library)
{
    dlclose(library);
}

/* The loader reports it for a while after it is unmapped, when a JIT may already run code there. */
static void a_library_that_is_gone_is_never_read(void **state)
{
    (void)state;
    if (SANITIZED)
        skip_because("the sanitizer's interceptors cannot be interrupted by themselves");
    void *library = dlopen(TEST_LIB_DIR "/libplugin-24-sha1.so", RTLD_NOW);
    assert_non_null(library);
    function = (uintptr_t)dlsym(library, "plugin_call");
    single_step(unload, look_up, library);
    assert_true(found > 0);
    assert_false(is_mapped());
    if (!stale)
        skip_because("this loader forgets a library before it unmaps it");
    assert_int_equal(stale_found, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_library_that_is_gone_is_never_read)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
