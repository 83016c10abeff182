#include "weave/builder.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

#define ALIGNMENT _Alignof(struct node)

/* The most that alignment can waste is always counted, so that the size suits any buffer. */
static void *take(struct swvi_builder *builder, size_t size)
{
    uintptr_t at = (builder->buffer + builder->needed) & -ALIGNMENT;
    builder->needed += (size + ALIGNMENT - 1) & -ALIGNMENT;
    return builder->needed <= builder->size ? (void *)at : NULL;
}

static const void *copy_bytes(struct swvi_builder *builder, const void *bytes, size_t size)
{
    void *copy = take(builder, size);
    return copy ? memcpy(copy, bytes, size) : NULL;
}

void swvi_builder_begin(struct swvi_builder *builder, void *buffer, size_t size)
{
    *builder =
        (struct swvi_builder){.buffer = (uintptr_t)buffer, .size = size, .needed = ALIGNMENT - 1};
    builder->header = take(builder, sizeof *builder->header);
    if (builder->header)
        builder->header->first = NULL;
}

const char *swvi_builder_text(struct swvi_builder *builder, const char *text)
{
    return text ? copy_bytes(builder, text, strlen(text) + 1) : NULL;
}

const swv_module *swvi_builder_module(struct swvi_builder *builder, const swv_module *module)
{
    if (!module)
        return NULL;
    swv_module copy = *module;
    copy.path = swvi_builder_text(builder, module->path);
    copy.build_id =
        module->build_id_size ? copy_bytes(builder, module->build_id, module->build_id_size) : NULL;
    return copy_bytes(builder, &copy, sizeof copy);
}

void swvi_builder_add(struct swvi_builder *builder, const swv_frame *frame)
{
    struct node *node = take(builder, sizeof *node);
    if (!node || !builder->header)
        return;
    node->next = NULL;
    node->frame = *frame;
    *(builder->last ? &builder->last->next : &builder->header->first) = node;
    builder->last = node;
    builder->frame_count++;
}

int swvi_builder_end(const struct swvi_builder *builder, swv_stack fields, const swv_stack **stack)
{
    if (builder->needed > INT_MAX)
        return -EOVERFLOW;
    if (!builder->size)
        return (int)builder->needed;
    if (builder->needed > builder->size)
        return -ENOBUFS;
    fields.frame_count = builder->frame_count;
    builder->header->stack = fields;
    *stack = &builder->header->stack;
    return (int)builder->needed;
}
