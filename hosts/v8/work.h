/* Which of V8's C++ functions are the collector's, the compilers' and plumbing. */
#ifndef SWV_HOSTS_V8_WORK_H
#define SWV_HOSTS_V8_WORK_H

#include "hosts/v8/machine.h"

/* How the mangled names in v8::internal begin. */
#define V8_NAMESPACE "_ZN2v88internal"

/* For a function whose mangled name goes on so after V8_NAMESPACE. */
enum v8_work swvi_v8_work_of(const char *name);

#endif
