/* The sections of `doctor`'s report. Each prints its heading and its findings. */
#ifndef SWV_CLI_DOCTOR_CHECKS_H
#define SWV_CLI_DOCTOR_CHECKS_H

#include <stackweave/symbols.h>

#include "runtime/agent/protocol.h"

/* Paths of binaries, as an argz vector. The first is the one that was asked about. */
struct swvi_paths {
    char *text;
    size_t size;
};

/* The clocks, and the decoder of instructions. */
void swvi_doctor_check_machine(void);

/* `first` is what the agent found in the program, or NULL for a library. */
void swvi_doctor_check_vms(const struct swvi_first_vms *first, struct swvi_paths binaries);

/* Unwind data and symbols. */
void swvi_doctor_check_modules(swv_resolver *resolver, struct swvi_paths binaries);

/* Says how to get the debug files of these binaries, with the names of their packages if known. */
void swvi_doctor_advise_on_debug_files(struct swvi_paths binaries);

#endif
