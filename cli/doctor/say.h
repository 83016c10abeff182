/* The lines that `doctor` prints. */
#ifndef SWV_CLI_DOCTOR_SAY_H
#define SWV_CLI_DOCTOR_SAY_H

#include <stdbool.h>

enum verdict {
    GOOD,
    LIMITED,
    BAD,
    ADVICE
};

void swvi_doctor_say(enum verdict verdict, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Whether any verdict has been BAD. */
bool swvi_doctor_found_fault(void);

#endif
