/* What calibration reads from machine code. Each architecture has its own machine.c. */
#ifndef SWV_HOSTS_PYTHON_MACHINE_H
#define SWV_HOSTS_PYTHON_MACHINE_H

#include <stddef.h>

#include "hosts/python/build.h"

/* How much of the loop's code swvi_python_read_prologue needs. */
#define PROLOGUE_BYTES 1024

/* Sets the build's loop_frame, or leaves it zero. */
void swvi_python_read_prologue(const uint8_t *loop, struct python_build *build);

/*
 * The first place from `at` on where the code takes an address, or NULL. `bias` is what mapping has
 * added to the addresses of the file, and `is_fixed` says that it is not position-independent.
 */
const uint8_t *swvi_python_find_use(const uint8_t *at, const uint8_t *end, const void *address,
                                    uintptr_t bias, bool is_fixed);

/* Where these JUMP_BYTES lead if they are a jump that can leave a section; else 0. */
#define JUMP_BYTES 5
uintptr_t swvi_python_far_jump(const uint8_t *at);

#endif
