/*
 * stackweave: one stack in which native, interpreter and JIT frames stand in their true order.
 *
 * Conventions of every header:
 * - An error is a negative errno value, and leaves *out alone. No function aborts, exits or prints
 *   unasked.
 * - A struct that the caller fills begins with `size`: zero the struct, then set it to sizeof.
 *   Zero means default. Nonzero bytes past the fields that this library knows give -E2BIG, and
 *   an unknown flag or a nonzero `reserved` gives -EOPNOTSUPP.
 * - What an argument points to is needed only during the call, but for a callback's `user`: that
 *   must last as long as the callback can be called. _destroy and _unregister ignore a NULL handle.
 * - Later versions may add errors, flags and enum values, and raise an SWV_MAX_ limit.
 * - Every function may be called from any thread unless its contract says otherwise.
 * - "Signal-safe" means: callable from a handler that interrupted any instruction, with no
 *   earlier call. It takes no lock, does not allocate and keeps errno. Other functions must not
 *   be called from a handler.
 *
 * symbols.h, profile.h and profiler.h need the `stackweave` library; the rest, `stackweave-core`.
 */
#ifndef STACKWEAVE_STACKWEAVE_H
#define STACKWEAVE_STACKWEAVE_H

#include <stackweave/capture.h>
#include <stackweave/code.h>
#include <stackweave/crash.h>
#include <stackweave/ffi.h>
#include <stackweave/interpreter.h>
#include <stackweave/lua.h>
#include <stackweave/profile.h>
#include <stackweave/profiler.h>
#include <stackweave/sampler.h>
#include <stackweave/symbols.h>
#include <stackweave/unwind.h>
#include <stackweave/verify.h>
#include <stackweave/vm.h>

#endif
