/* Passing the command those binaries of a report that it could not open. Signal-safe. */
#ifndef SWV_RUNTIME_CRASH_LOST_FILES_H
#define SWV_RUNTIME_CRASH_LOST_FILES_H

#include "runtime/crash/job.h"

/* A job's `prepare`. It opens a copy of each that is in a memfd or has been deleted. */
bool swvi_lost_files_prepare(struct swvi_job *job);

#endif
