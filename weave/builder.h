/*
 * Builds a stack in a caller's buffer from frames that are already known, innermost first. Once the
 * buffer is full it goes on counting, so a run with no buffer measures. Signal-safe.
 */
#ifndef SWV_WEAVE_BUILDER_H
#define SWV_WEAVE_BUILDER_H

#include "weave/links.h"

struct swvi_builder {
    uintptr_t buffer;
    size_t size, needed;
    struct header *header; /* NULL if it did not fit */
    struct node *last;
    uint32_t frame_count;
};

void swvi_builder_begin(struct swvi_builder *builder, void *buffer, size_t size);

/* Each returns a copy in the buffer; or NULL if it is given NULL, or the buffer is full. */
const char *swvi_builder_text(struct swvi_builder *builder, const char *text);
const swv_module *swvi_builder_module(struct swvi_builder *builder, const swv_module *module);

/* The frame's texts and module must be such copies. */
void swvi_builder_add(struct swvi_builder *builder, const swv_frame *frame);

/* `fields` gives all but the frame count. The result and *stack are as for swv_stack_unpack. */
int swvi_builder_end(const struct swvi_builder *builder, swv_stack fields, const swv_stack **stack);

#endif
