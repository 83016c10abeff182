/* The labels callback of LuaJIT. hosts/lua/labels.h says where they are kept. Signal-safe. */
#ifndef SWV_HOSTS_LUA_JIT_LABELS_H
#define SWV_HOSTS_LUA_JIT_LABELS_H

#include <stackweave/vm.h>

/* `user` is the struct lj_vm. */
void swvi_lj_report_labels(swv_walk *walk, void *user);

#endif
