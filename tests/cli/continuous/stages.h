/* What the scripts of these tests share. They wait for events, so that load changes no result. */
#ifndef SWV_TESTS_CLI_CONTINUOUS_STAGES_H
#define SWV_TESTS_CLI_CONTINUOUS_STAGES_H

#include "tests/cli/scripts.h"

/*
 * - await COMMAND...: repeats it until it succeeds, for at most a minute.
 * - $stages A B: a command that makes the file `began`, spins in before_turn until the file A
 *   exists, makes `turned`, spins in after_turn until B exists, and prints its CPU time in ms.
 * - start ARGUMENT...: runs `record` in the background as $recorder, with its stderr in `log`.
 * - weight PATTERN FILE...: the periods of the matching stacks in .folded files.
 */
#define STAGES                                                                                \
    "await() { local end=$((SECONDS + 60))\n"                                                 \
    "  until \"$@\"; do [ $SECONDS -lt $end ] || return; sleep 0.02; done; }\n"               \
    "cat > stages.lua <<'END'\n"                                                              \
    "local function before_turn() for i = 1, 1e5 do end end\n"                                \
    "local function after_turn() for i = 1, 1e5 do end end\n"                                 \
    "local function waits(name) return not io.open(name) and os.clock() < 100 end\n"          \
    "io.open('began', 'w'):close() while waits(arg[1]) do before_turn() end\n"                \
    "io.open('turned', 'w'):close() while waits(arg[2]) do after_turn() end\n"                \
    "print(math.floor(os.clock() * 1000))\n"                                                  \
    "END\n"                                                                                   \
    "stages='lua5.4 stages.lua'\n"                                                            \
    "start() { : > log; stackweave record \"$@\" 2>> log & recorder=$!; }\n"                  \
    "trap 'status=$?; [ $status = 0 ] || cat log >&2; kill $(jobs -p) 2> /dev/null || true\n" \
    "  exit $status' EXIT\n"                                                                  \
    "weight() { awk -v p=\"$1\" '$0 ~ p { n += $NF } END { print n + 0 }' \"${@:2}\"; }\n"

#endif
