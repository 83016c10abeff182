/*
 * Where a report goes. These are tried in order, until one has taken all of the report: the chosen
 * file, the chosen descriptor, stderr, and the file that was stderr at installation.
 */
#ifndef SWV_RUNTIME_CRASH_DESTINATION_H
#define SWV_RUNTIME_CRASH_DESTINATION_H

#include "runtime/crash/crash.h"

/* Writes a whole report to fd. Returns 0, or the error that writing gave. */
typedef int swvi_report_writer(int fd, void *user);

/* Calls `write` for one destination after another. Signal-safe; block all signals meanwhile. */
void swvi_destination_try_each(swvi_report_writer *write, void *user);

/* Writes the stacks of all threads in that way. Signal-safe. */
void swvi_destination_dump(const void *context);

/* Call it whenever settings are published. Not signal-safe. */
void swvi_destination_prepare(const struct swvi_crash_settings *settings);

/* Creates the file, and gives a path that survives chdir; or an error. Not signal-safe. */
int swvi_crash_prepare_file(const char *path, char absolute[PATH_MAX]);

#endif
