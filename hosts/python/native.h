/* What the walk says of physical frames other than loops. Signal-safe. */
#ifndef SWV_HOSTS_PYTHON_NATIVE_H
#define SWV_HOSTS_PYTHON_NATIVE_H

#include "hosts/python/reader.h"

#define COLLECTOR_NAME "[garbage collector]"

/* Folds generated code, names the collector, and says what the thread is doing. */
void swvi_python_mark_native(const struct reader *reader);

/* As a resume callback: finds the nearest loop beyond the last physical frame. */
bool swvi_python_resume(const struct reader *reader, swv_anchor *anchor);

#endif
