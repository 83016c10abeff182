#ifndef STACKWEAVE_SAMPLER_H
#define STACKWEAVE_SAMPLER_H

#include <stackweave/capture.h>

#endif
