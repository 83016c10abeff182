#include "tests/cli/scripts.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define AS_NOBODY "setpriv --reuid=65534 --regid=65534 --clear-groups"

static const char prelude[] =
    "set -eEu -o pipefail\n"
    "trap 'echo \"line $LINENO failed: $BASH_COMMAND\" >&2' ERR\n"
    "prefix=$PWD; PATH=$prefix/bin:$PATH; export LUA_CPATH=$prefix/?.so; umask 022\n"
    "cd \"$(mktemp -d \"$prefix/test-XXXXXX\")\"; chmod 755 .\n"
    "trap 'chmod -R u+rwX .' EXIT\n"
    "spin=\"lua5.4 $prefix/spin.lua\" nobody='" AS_NOBODY "'\n"
    "same() { local got; got=$(\"${@:2}\" 2>&1) && [ \"$got\" = \"$1\" ] ||\n"
    "  { echo \"${*:2}: expected '$1', got '$got'\" >&2; false; }; }\n"
    "says() { local got status=0; got=$(\"${@:3}\" 2>&1) || status=$?\n"
    "  [[ $status = \"$1\" && $got = *\"$2\"* ]] ||\n"
    "  { echo \"${*:3}: expected $1 and '$2', got $status and '$got'\" >&2; false; }; }\n"
    "lacks() { local status=0; grep -l -- \"$@\" >&2 || status=$?; [ $status = 1 ]; }\n";

static const char spin[] = "local function spins() for i = 1, 1e5 do end end\n"
                           "local start = os.clock()\n"
                           "while os.clock() < start + 0.1 do spins() end\n";

int install_in_scratch_folder(void **state)
{
    if (enter_scratch_folder(state))
        return -1;
    write_file("spin.lua", spin, strlen(spin));
    struct run run =
        run_command(60, "here=$PWD; cd " BUILD_DIR "; cp -R --parents bin/stackweave "
                        "lib*/stackweave \"$here\" && { cp lib*/lua/5.4/*.so \"$here\"; "
                        "chmod -R a+rX \"$here\"; chmod 1777 \"$here\"; }");
    int status = run.status;
    run_free(&run);
    return status;
}

static void run_script(const char *runner, const char *script)
{
    FILE *file = fopen("script.sh", "we");
    assert_non_null(file);
    fprintf(file, "%s%s\n", prelude, script);
    assert_int_equal(fclose(file), 0);
    struct run run = run_command(120, "chmod a+r script.sh; %s bash script.sh", runner);
    if (run.status != 0) {
        fputs(run.err, stderr);
        fail_msg("the script exited with %d", run.status);
    }
    run_free(&run);
}

void expect_script(const char *script)
{
    run_script("", script);
}

void expect_script_as_user(const char *script)
{
    run_script(geteuid() == 0 ? AS_NOBODY : "", script);
}

void skip_unless(const char *command, const char *reason)
{
    struct run run = run_command(60, "%s", command);
    int status = run.status;
    run_free(&run);
    if (status != 0)
        skip_because(reason);
}
