/*
 * V8 knows a method by its own name alone, so the name of its class has to come from the script's
 * text. The evidence that a text still has the method is where it begins and ends.
 */
#ifndef SWV_HOSTS_V8_EVIDENCE_H
#define SWV_HOSTS_V8_EVIDENCE_H

#include <stackweave/capture.h>

/* In UTF-16 units: of the parenthesis before its parameters, and just past its last brace. */
static inline swv_evidence v8_method_evidence(uint32_t start, uint32_t end)
{
    return (swv_evidence){{start, end}};
}

#endif
