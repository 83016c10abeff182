#ifndef SWV_HOSTS_LUA_JIT_RECOGNISE_H
#define SWV_HOSTS_LUA_JIT_RECOGNISE_H

#include "hosts/backend.h"

bool swvi_lj_recognises(const struct swvi_image *image);

#endif
