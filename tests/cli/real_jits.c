/* The perf maps and jitdumps of real JITs. */
#include "tests/cli/scripts.h"

/* `share PATTERN` is the percentage of out.folded's generated leaves whose names match. */
#define PRELUDE                                                                                  \
    "export JITDUMPDIR=$PWD\n"                                                                   \
    "printf '#!/bin/sh\\necho $$ >>pids; exec \"$@\"' >noted; chmod +x noted\n"                  \
    "trap 'for pid in $(cat pids); do rm -f /tmp/perf-$pid.map /tmp/jit-$pid.dump; done' EXIT\n" \
    "record() { stackweave record -q -F 1000 -o out.swv -o out.folded -- ./noted \"$@\"; }\n"    \
    "share() { sed 's/.*;//' out.folded | awk -v p=\"$1\" '/_\\[j\\] [0-9]+$/ {\n"               \
    "  all += $NF; if ($0 ~ p) n += $NF } END { print int(100 * n / all) }'; }\n"

static void hotspot_writes_its_map_at_exit(void **state)
{
    (void)state;
    skip_unless("command -v javac", "there is no JDK");
    expect_script(
        PRELUDE
        "cat >Main.java <<'E'\n"
        "public class Main {\n"
        "  static int hot(int h) { for (int i = 0; i < 99999; i++) h = h * 31 + i % 7; return h; "
        "}\n"
        "  public static void main(String[] a) {\n"
        "    int h = 1; for (int i = 0; i < 1500; i++) h = hot(h); System.exit(h & 0); } }\n"
        "E\n"
        "javac -J-XX:TieredStopAtLevel=1 Main.java\n"
        "record java -XX:+PreserveFramePointer -XX:+UnlockDiagnosticVMOptions "
        "-XX:+DumpPerfMapAtExit -XX:-Inline -cp . Main\n"
        "[ $(share '^int Main.hot\\\\(int\\\\)') -ge 50 ]; [ $(share generated@) -le 10 ]\n"
        "stackweave report out.swv >report; same 1 grep -c Main.hot report\n"
        "same 1 grep -c ^VM: report; grep '^VM: .*JVM.*, and the compiled code that its perf map' "
        "report");
}

/* With --native-only no host names the code first. Release 26 writes sound tables of lines. */
static void node_writes_either_file(void **state)
{
    (void)state;
    skip_unless(EXTRAS "/node-26/bin/node --version", "there is no Node.js 26 in build/extras");
    expect_script(PRELUDE
                  "cat >app.js <<'E'\n"
                  "function hot(h) {\n"
                  "  h |= 1;\n"
                  "  for (let i = 0; i < 99999; i++) h = (Math.imul(h, 31) + i % 7) | 0;\n"
                  "  return h; }\n"
                  "for (let i = 0; i < 1000; i++) hot(i);\n"
                  "E\n"
                  "for flag in --perf-basic-prof --perf-prof; do\n"
                  "  stackweave record -q -F 1000 --native-only -o out.swv -o out.folded -- "
                  "./noted " EXTRAS
                  "/node-26/bin/node $flag --no-turbo-inlining --no-maglev-inlining app.js\n"
                  "  [ $(share '^[A-Za-z]*:hot ') -ge 70 ]\n"
                  "done\n"
                  "stackweave report out.swv --lines >report\n"
                  "grep -m1 ':hot ' report | grep -w 'app.js:3'");
}

static void cpython_names_its_trampolines(void **state)
{
    (void)state;
    skip_unless(EXTRAS "/python-3.13/bin/python -X perf -c "
                       "'import os; os.remove(f\"/tmp/perf-{os.getpid()}.map\")'",
                "there is no Python 3.13 with trampolines in build/extras");
    expect_script(PRELUDE
                  "printf 'def hot():\\n  for i in range(5000000): pass\\nhot()' >app.py\n"
                  "for flag in perf perf_jit; do\n"
                  "  stackweave record -q -F 1000 --native-only -o out.folded -- ./noted " EXTRAS
                  "/python-3.13/bin/python -X $flag app.py\n"
                  "  grep -q 'py::hot:.*app.py_\\[j]' out.folded\n"
                  "done");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hotspot_writes_its_map_at_exit),
        cmocka_unit_test(node_writes_either_file),
        cmocka_unit_test(cpython_names_its_trampolines),
    };
    return cmocka_run_group_tests(tests, install_in_scratch_folder, leave_scratch_folder);
}
