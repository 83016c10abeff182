/* Which of V8's C++ functions are the collector's, the compilers' and plumbing. */
#ifndef SWV_HOSTS_V8_WORK_H
#define SWV_HOSTS_V8_WORK_H

#include "hosts/v8/machine.h"

/* How the mangled names in v8::internal begin. */
#define V8_NAMESPACE "_ZN2v88internal"

struct swvi_prefixes;

/* Adds the beginnings of all names for which swvi_v8_work_of gives other than V8_OTHER_WORK. */
void swvi_v8_add_work_prefixes(struct swvi_prefixes *set);

/* For a function whose mangled name goes on so after V8_NAMESPACE. */
enum v8_work swvi_v8_work_of(const char *name);

#endif
