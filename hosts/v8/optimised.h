/* Which functions Maglev's or TurboFan's code is running at a pc, and where. Signal-safe. */
#ifndef SWV_HOSTS_V8_OPTIMISED_H
#define SWV_HOSTS_V8_OPTIMISED_H

#include "hosts/v8/deopt.h"

/* The offset is that of a return address unless `is_exact`. */
bool swvi_v8_find_nest(const struct v8_heap *heap, const struct v8_code *code,
                       const struct v8_deopt *deopt, uint32_t offset, bool is_exact,
                       struct v8_nest *nest);

/* The same for code that has no deoptimisation data, and so does not say what it has inlined. */
void swvi_v8_find_bare_nest(const struct v8_heap *heap, const struct v8_code *code,
                            uintptr_t shared, uint32_t offset, struct v8_nest *nest);

#endif
