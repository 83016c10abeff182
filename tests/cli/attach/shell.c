#include "tests/cli/attach/shell.h"

#include <unistd.h>

void skip_unless_attachable(void)
{
    if (ON_AARCH64)
        skip_because("attaching works only on x86-64");
    if (geteuid())
        skip_unless(MAY_DEBUG_SIBLINGS, "Yama forbids attaching");
}

void skip_unless_root(void)
{
    skip_unless_attachable();
    if (geteuid())
        skip_because("it takes root");
}

void check(const char *script)
{
    skip_unless_attachable();
    expect_script(script);
}

void check_as_user(const char *script)
{
    skip_unless_attachable();
    skip_unless("! grep -qs '[23]' /proc/sys/kernel/yama/ptrace_scope", "Yama forbids attaching");
    expect_script_as_user(script);
}

int install_with_host(void **state)
{
    if (install_in_scratch_folder(state))
        return -1;
    struct run run = run_command(60, "install -m 755 " TEST_BIN_DIR "/attach_host .");
    int status = run.status;
    run_free(&run);
    return status;
}
