#ifndef SWV_HOSTS_V8_LAYOUT_H
#define SWV_HOSTS_V8_LAYOUT_H

#include <stackweave/vm.h>

/* The layout of a frame of V8's generated code, at any instruction. `user` is a struct v8_vm. */
swv_layout_fn swvi_v8_layout;

#endif
