/* What the two files of faulting_host share. */
#ifndef SWV_TESTS_BASE_FAULTING_HOST_H
#define SWV_TESTS_BASE_FAULTING_HOST_H

#include "base/arch.h"
#include "base/util.h"
#include "tests/base/hazards.h"

/* False under catch. */
extern bool sampled;

/* The captures that have read by loads, in all threads and children. */
extern _Atomic int *loads_of_all;

/* Turns on recovery and sampling unless the agent has, and forbids process_vm_readv. */
void start(void);

/* Fails unless a capture, and samples if there are any, recover from faults. */
void expect_recovery(void);

void crash_in_every_way(void);

#endif
