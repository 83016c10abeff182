/* What the scripts of the tests of attaching share. */
#ifndef SWV_TESTS_CLI_ATTACH_SHELL_H
#define SWV_TESTS_CLI_ATTACH_SHELL_H

#include "tests/cli/scripts.h"

/*
 * start COMMAND...: runs it as $pid, and waits until it has made the file "ready".
 * finish: it must end well when asked to.
 * await COMMAND...: repeats it until it succeeds.
 * sample PATTERN OPTION...: records $pid until a stack matches.
 */
#define HELPERS                                                                                  \
    "trap 'jobs -p | xargs -r kill -KILL 2>/dev/null || :' EXIT; host=$prefix/attach_host\n"     \
    "await() { local end=$((SECONDS + 30))\n"                                                    \
    "  while ((SECONDS < end)); do if \"$@\"; then return; fi; sleep 0.02; done\n"               \
    "  echo \"never true: $*\" >&2; false; }\n"                                                  \
    "start() { rm -f ready; \"$@\" >printed & pid=$!; await test -e ready; }\n"                  \
    "finish() { kill $pid; wait $pid; }\n"                                                       \
    "sampled() { grep -qsE -- \"$1\" w-*.folded; }\n"                                            \
    "begin() { rm -f w-*; stackweave record -q -p $pid --every 100ms --keep all -o w-%n.folded " \
    "\"$@\" & recorder=$!; }\n"                                                                  \
    "end() { kill -INT $recorder; wait $recorder; }\n"                                           \
    "sample() { begin \"${@:2}\"; await sampled \"$1\"; end; }\n"                                \
    "shows() { stackweave dump $pid >stacks; tr '\\n' ' ' <stacks | grep -qE -- \"$1\"; }\n"

#define MAY_DEBUG_SIBLINGS "! grep -qs '[123]' /proc/sys/kernel/yama/ptrace_scope"

void skip_unless_attachable(void);
void skip_unless_root(void);

/* These run a script, unless nothing can be attached to here. */
void check(const char *script);
void check_as_user(const char *script);

/* A cmocka set-up, which installs the command and `attach_host`. */
int install_with_host(void **state);

#endif
