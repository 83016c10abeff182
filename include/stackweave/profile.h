#ifndef STACKWEAVE_PROFILE_H
#define STACKWEAVE_PROFILE_H

#include <stackweave/capture.h>

#endif
