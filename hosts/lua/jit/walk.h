/* Reports the Lua frames that each interpreter frame and each trace is running. Signal-safe. */
#ifndef SWV_HOSTS_LUA_JIT_WALK_H
#define SWV_HOSTS_LUA_JIT_WALK_H

#include <stackweave/vm.h>

/* Their `user` is a struct lj_vm. */
swv_walk_fn swvi_lj_walk;
swv_coroutine_fn swvi_lj_report_coroutine;

#endif
