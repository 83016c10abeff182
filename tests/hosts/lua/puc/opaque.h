#ifndef SWV_TESTS_HOSTS_LUA_PUC_OPAQUE_H
#define SWV_TESTS_HOSTS_LUA_PUC_OPAQUE_H

/* Calls function(user) from a frame that has neither unwind data nor a frame pointer. */
void call_opaquely(void (*function)(void *user), void *user);

#endif
