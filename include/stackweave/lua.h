#ifndef STACKWEAVE_LUA_H
#define STACKWEAVE_LUA_H

#include <stackweave/capture.h>

#endif
