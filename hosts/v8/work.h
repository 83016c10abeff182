/* Which of V8's C++ functions are the collector's and the compilers'. */
#ifndef SWV_HOSTS_V8_WORK_H
#define SWV_HOSTS_V8_WORK_H

#include "hosts/v8/machine.h"

/* Fills the machine's work_ranges from the binary's symbols. */
void swvi_v8_learn_work(const struct swvi_binary *binary, struct v8_machine *machine);

#endif
