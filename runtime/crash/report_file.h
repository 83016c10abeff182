/*
 * The file that reports are appended to. It is opened by its path for each report, so that it may
 * be rotated. But by then the path may be of no use: the process may have changed its user or its
 * root, or run out of descriptors. So a spare descriptor is held too. Signal-safe.
 */
#ifndef SWV_RUNTIME_CRASH_REPORT_FILE_H
#define SWV_RUNTIME_CRASH_REPORT_FILE_H

#include <fcntl.h>
#include <stdbool.h>

#define REPORT_FILE_FLAGS (O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOCTTY | O_NONBLOCK)
#define REPORT_FILE_MODE 0644

/* Returns a new descriptor, or an error. */
int swvi_report_file_open(const char *path);

/*
 * The same, for a descriptor that may end up serving a process with fewer rights. That process may
 * own the folder for logs, and could put a link there to a file that only we may write. So no link
 * is followed in a folder that a user other than root or ourselves can change. The path is
 * absolute.
 */
int swvi_report_file_open_to_share(const char *path);

/*
 * Makes the spare descriptor that of the file which is now at `path`. If that cannot be opened, the
 * spare stays as it is. With no spare either, one that this program inherited is looked for.
 * With `inheritable`, the programs that this process runs from now on inherit the spare.
 */
void swvi_report_file_hold(const char *path, bool inheritable);

void swvi_report_file_release(void);

/* The spare descriptor; or -1 if there is none, the host has closed it, or its file is deleted. */
int swvi_report_file_spare(void);

#endif
