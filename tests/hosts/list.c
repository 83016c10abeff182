/* swv_hosts_list, in an executable that holds and exports a Lua. */
#include <errno.h>

#include <stackweave/hosts.h>

#include "tests/support/test.h"

static int listed, last_state;

static void note(const swv_module *module, const char *name, int state, void *user)
{
    (void)name;
    (void)user;
    listed += *module->path == 0;
    last_state = state;
}

static void expect_state(int state)
{
    listed = 0;
    swv_hosts_list(note, NULL);
    assert_int_equal(listed, 1);
    assert_int_equal(last_state, state);
}

static void listing_tells_whether_it_is_attached_and_attaches_nothing(void **state)
{
    (void)state;
    expect_state(-ENOENT);
    expect_state(-ENOENT);
    assert_int_equal(swv_hosts_attach(NULL), 1);
    expect_state(0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(listing_tells_whether_it_is_attached_and_attaches_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
