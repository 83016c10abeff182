/* Where a report goes: the chosen file, else the chosen descriptor, else stderr. */
#ifndef SWV_RUNTIME_CRASH_DESTINATION_H
#define SWV_RUNTIME_CRASH_DESTINATION_H

#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>

/* The file is opened for each report, since hosts close descriptors and rotate logs. */
#define REPORT_FILE_FLAGS (O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOCTTY | O_NONBLOCK)
#define REPORT_FILE_MODE 0644

struct swvi_destination {
    int fd; /* -1 if there is none */
    bool opened;
};

struct swvi_destination swvi_destination_open(void);
void swvi_destination_close(struct swvi_destination destination);

/* Creates the file, and gives a path that survives chdir; or an error. Not signal-safe. */
int swvi_crash_prepare_file(const char *path, char absolute[PATH_MAX]);

#endif
