/* Runtimes that fault on purpose, and often, run under the agent as they do alone. */
#include <stdlib.h>
#include <string.h>

#include "tests/support/test.h"

#define PROGRAMS SOURCE_DIR "/tests/base/runtimes/"

static void expect_output(const char *command, const char *output)
{
    static const char *const ways[] = {"", STACKWEAVE_COMMAND " catch --",
                                       STACKWEAVE_COMMAND " record -q -F 5000 -o out.folded --"};
    for (size_t i = 0; i < ARRAY_LENGTH(ways); i++) {
        struct run run = run_command(120, "%s %s", ways[i], command);
        if (run.status || strcmp(run.out, output) != 0 || *run.err)
            fail_msg("%s %s: status %d\n%s%s", ways[i], command, run.status, run.out, run.err);
        run_free(&run);
    }
    char *stacks = read_file("out.folded", NULL);
    assert_non_null(strchr(stacks, ';'));
    free(stacks);
}

static void build(const char *command)
{
    struct run run = run_command(200, "%s", command);
    if (run.status)
        fail_msg("%s: %s", command, run.err);
    run_free(&run);
}

static void java_runs_as_it_does_alone(void **unused)
{
    (void)unused;
    build("javac -d . " PROGRAMS "Faults.java");
    expect_output("java -cp . Faults", "100 nulls, 20 overflows\n");
}

static void node_runs_as_it_does_alone(void **unused)
{
    (void)unused;
    expect_output("node " PROGRAMS "faults.js", "5000 traps\n");
}

static void a_cgo_program_runs_as_it_does_alone(void **unused)
{
    (void)unused;
    build("CGO_ENABLED=1 GOCACHE=" BUILD_DIR "/go-cache go build -o faults " PROGRAMS "faults.go");
    expect_output("./faults", "10000 panics\n");
    /* Reproducible builds leave out the note by which Go is most easily known. */
    build("CGO_ENABLED=1 GOCACHE=" BUILD_DIR
          "/go-cache go build -ldflags=-buildid= -o faults " PROGRAMS "faults.go");
    expect_output("./faults", "10000 panics\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(java_runs_as_it_does_alone),
        cmocka_unit_test(node_runs_as_it_does_alone),
        cmocka_unit_test(a_cgo_program_runs_as_it_does_alone),
    };
    return cmocka_run_group_tests(tests, enter_scratch_folder, leave_scratch_folder);
}
