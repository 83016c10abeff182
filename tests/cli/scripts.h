/* Tests that are a few lines of shell, each in a folder of its own. */
#ifndef SWV_TESTS_CLI_SCRIPTS_H
#define SWV_TESTS_CLI_SCRIPTS_H

#include "tests/support/test.h"

/*
 * A cmocka set-up. It enters a scratch folder and installs the command there, where any user can
 * run it, with the Lua module if that was built. Both are then found without a path.
 */
int install_in_scratch_folder(void **state);

/*
 * Runs lines of bash in a new folder, and fails the test at the first that fails. They may use:
 * - same TEXT COMMAND...: it succeeds and prints just that, on stdout and stderr together.
 * - says STATUS TEXT COMMAND...: it exits with that status, and the text is in what it prints.
 * - lacks TEXT FILE...: none of the files holds the text.
 * - $spin: a command that is sampled for a tenth of a second in `spins`.
 * - $nobody: put before a command, has root run it as an ordinary user.
 */
void expect_script(const char *script);

/* The same, but by an ordinary user even if we are root. */
void expect_script_as_user(const char *script);

/* Skips the test unless this command succeeds. */
void skip_unless(const char *command, const char *reason);

#endif
