#ifndef STACKWEAVE_CRASH_H
#define STACKWEAVE_CRASH_H

#include <stackweave/capture.h>

#endif
