/* Evaluating the DWARF expressions of unwind rules. Signal-safe, in bounded time and stack. */
#ifndef SWV_CFI_EXPRESSION_H
#define SWV_CFI_EXPRESSION_H

#include "cfi/rule.h"

/* The frame that an expression looks at. Either call may refuse, which ends the evaluation. */
struct swvi_expression_frame {
    bool (*reg)(void *user, unsigned reg, uintptr_t *value);
    bool (*read)(void *user, void *to, uintptr_t from, size_t length);
    void *user;
};

/* first, unless NULL, is on the stack to begin with. Returns false on any error. */
bool swvi_evaluate(const uint8_t *code, size_t length, const struct swvi_expression_frame *frame,
                   const uintptr_t *first, uintptr_t *result);

#endif
