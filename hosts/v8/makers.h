/*
 * Which bytecodes Maglev can have made an instruction from. That tells which function it belongs
 * to where the code has no positions. Signal-safe.
 */
#ifndef SWV_HOSTS_V8_MAKERS_H
#define SWV_HOSTS_V8_MAKERS_H

#include "hosts/v8/branches.h"

/* What an instruction is for. Fewer bytecodes can make each than the one before. */
enum v8_purpose {
    V8_FOR_ANYTHING,
    V8_FOR_A_CALL,    /* one in line that has no exit, such as that which makes a closure */
    V8_FOR_AN_OBJECT, /* to allocate one, which is where the collector runs */
    V8_FOR_A_LOOP,    /* the jump back, which lets little code take long */
    V8_FOR_THE_BUDGET /* the way to the next tier, which inlined functions do not count towards */
};

/* For code that is out of line, the jump to it decides. */
enum v8_purpose swvi_v8_purpose_at(const struct v8_heap *heap, const struct v8_code *code,
                                   uint32_t offset, bool is_call, struct v8_branch way_in);

/* Whether an object is allocated between two offsets, and not long before the second. */
bool swvi_v8_has_allocated(const struct v8_heap *heap, const struct v8_code *code, uint32_t since,
                           uint32_t offset);

/* Whether a round of a loop ends between two offsets, and not long after the first. */
bool swvi_v8_will_loop(const struct v8_heap *heap, const struct v8_code *code, uint32_t offset,
                       uint32_t until);

/* A function's bytecodes from one offset to another. */
struct v8_span {
    uintptr_t shared;
    int32_t first, last;
    bool first_has_called; /* so nothing of it is left */
    bool last_will_call;   /* so only the way to its call counts */
};

#define V8_NO_MAKER (-1)
#define V8_UNKNOWN_MAKER (-2)

/* The offset of the first bytecode in the span that can make code for the purpose. */
int32_t swvi_v8_find_maker(const struct v8_heap *heap, const struct v8_span *span,
                           enum v8_purpose purpose);

/* The loop that a span goes round if it ends before it begins. Else, or if unknown, everything. */
struct v8_range swvi_v8_loop_of(const struct v8_heap *heap, const struct v8_span *span);

#endif
