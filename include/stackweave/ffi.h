#ifndef STACKWEAVE_FFI_H
#define STACKWEAVE_FFI_H

#include <stackweave/capture.h>

#endif
