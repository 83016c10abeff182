/*
 * stackweave: one stack in which native, interpreter and JIT frames stand in their true order.
 *
 * common.h has the conventions that hold in every header.
 * object.h, symbols.h, profile.h and profiler.h need the `stackweave` library. The rest need only
 * `stackweave-core`.
 */
#ifndef STACKWEAVE_STACKWEAVE_H
#define STACKWEAVE_STACKWEAVE_H

#include <stackweave/capture.h>
#include <stackweave/code.h>
#include <stackweave/crash.h>
#include <stackweave/faults.h>
#include <stackweave/ffi.h>
#include <stackweave/hosts.h>
#include <stackweave/interpreter.h>
#include <stackweave/lua.h>
#include <stackweave/object.h>
#include <stackweave/profile.h>
#include <stackweave/profiler.h>
#include <stackweave/sampler.h>
#include <stackweave/symbols.h>
#include <stackweave/thread.h>
#include <stackweave/unwind.h>
#include <stackweave/verify.h>
#include <stackweave/vm.h>

#endif
