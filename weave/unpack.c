/* Reading the form that packed.h describes. The bytes may be damaged in any way. */
#include <errno.h>
#include <string.h>

#include "weave/builder.h"
#include "weave/packed.h"

/* After a failure, every read gives something harmless. */
struct reader {
    const uint8_t *at, *end;
    bool failed;
};

/* The texts and modules are copies in the buffer. */
struct slots {
    size_t count;
    const void *items[PACKED_SLOTS];
};

struct unpacker {
    struct reader in;
    struct swvi_builder builder;
    struct packed_history history;
    struct slots texts, modules;
};

static uint64_t get_number(struct reader *in)
{
    uint64_t number = 0;
    for (unsigned shift = 0; shift < 64 && in->at < in->end; shift += 7) {
        uint8_t byte = *in->at++;
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return number;
    }
    in->failed = true;
    return 0;
}

static const char *get_text(struct reader *in)
{
    const uint8_t *text = in->at, *nul = memchr(text, 0, (size_t)(in->end - text));
    if (!nul) {
        in->failed = true;
        return "";
    }
    in->at = nul + 1;
    return (const char *)text;
}

static const swv_module *get_module(struct unpacker *unpacker)
{
    struct reader *in = &unpacker->in;
    swv_module module = {.id = get_number(in)};
    module.start = get_number(in);
    module.end = module.start + get_number(in);
    module.bias = module.start - get_number(in);
    module.build_id_size = get_number(in);
    if (module.build_id_size > (size_t)(in->end - in->at)) {
        in->failed = true;
        return NULL;
    }
    module.build_id = in->at;
    in->at += module.build_id_size;
    module.path = get_text(in);
    return swvi_builder_module(&unpacker->builder, &module);
}

static const void *remember(struct slots *slots, const void *item)
{
    return slots->items[slots->count++ % PACKED_SLOTS] = item;
}

static const void *recall(struct reader *in, const struct slots *slots, uint64_t reference)
{
    uint64_t slot = reference - REFERENCE_SLOT;
    if (slot < PACKED_SLOTS && slot < slots->count)
        return slots->items[slot];
    in->failed |= reference != REFERENCE_NONE;
    return NULL;
}

static const char *text_for(struct unpacker *unpacker, uint64_t reference)
{
    if (reference != REFERENCE_NEW)
        return recall(&unpacker->in, &unpacker->texts, reference);
    return remember(&unpacker->texts,
                    swvi_builder_text(&unpacker->builder, get_text(&unpacker->in)));
}

static const swv_module *module_for(struct unpacker *unpacker, uint64_t reference)
{
    return reference == REFERENCE_NEW ? remember(&unpacker->modules, get_module(unpacker))
                                      : recall(&unpacker->in, &unpacker->modules, reference);
}

static const uint64_t *get_fields(struct unpacker *unpacker)
{
    uint64_t mask = get_number(&unpacker->in);
    bool is_physical = mask & 1;
    uint64_t *fields = unpacker->history.last[is_physical];
#pragma GCC unroll 32
    for (unsigned field = 0; field < PACKED_FIELDS; field++)
        fields[field] = packed_prediction(&unpacker->history, is_physical, field) ^
                        (mask & FIELD_BIT(field) ? get_number(&unpacker->in) : 0);
    packed_pass_frame(&unpacker->history, is_physical);
    return fields;
}

static void get_frame(struct unpacker *unpacker)
{
    const uint64_t *fields = get_fields(unpacker);
    swv_frame frame;
    frame.pc = fields[FIELD_PC];
    frame.function_start = fields[FIELD_FUNCTION_START];
    frame.cfa = fields[FIELD_CFA];
    frame.sp = fields[FIELD_SP];
    frame.module = module_for(unpacker, fields[FIELD_MODULE]);
    frame.flags = (uint32_t)fields[FIELD_FLAGS];
    frame.name = text_for(unpacker, fields[FIELD_NAME]);
    frame.source = text_for(unpacker, fields[FIELD_SOURCE]);
    frame.vm = text_for(unpacker, fields[FIELD_VM]);
    frame.line = (int32_t)fields[FIELD_LINE];
    frame.first_line = (int32_t)fields[FIELD_FIRST_LINE];
    frame.definition = fields[FIELD_DEFINITION];
    frame.instance = (uint32_t)fields[FIELD_INSTANCE];
    frame.kind = (uint8_t)fields[FIELD_KINDS];
    frame.trust = (uint8_t)(fields[FIELD_KINDS] >> 8);
    frame.tier = (uint8_t)(fields[FIELD_KINDS] >> 16);
    frame.reserved = 0;
    frame.line_end = (int32_t)fields[FIELD_LINE_END];
    memcpy(frame.evidence.bits, &fields[FIELD_EVIDENCE], sizeof frame.evidence.bits);
    unpacker->in.failed |= frame.kind > SWV_KIND_JIT || frame.trust > SWV_TRUST_DERIVED;
    swvi_builder_add(&unpacker->builder, &frame);
}

int swv_stack_unpack(const void *packed, size_t packed_size, void *buffer, size_t buffer_size,
                     const swv_stack **stack)
{
    if (!packed || (buffer_size && (!buffer || !stack)))
        return -EINVAL;
    struct unpacker unpacker = {.in = {.at = packed, .end = (const uint8_t *)packed + packed_size}};
    struct reader *in = &unpacker.in;
    if (get_number(in) != PACKED_FORM)
        return -EBADMSG;
    uint64_t count = get_number(in);
    swv_stack fields = {.skipped = (uint32_t)get_number(in)};
    fields.flags = (uint32_t)get_number(in);
    fields.end = (uint8_t)get_number(in);
    fields.activity = (uint8_t)get_number(in);
    swvi_builder_begin(&unpacker.builder, buffer, buffer_size);
    for (; count && !in->failed; count--)
        get_frame(&unpacker);
    return in->failed ? -EBADMSG : swvi_builder_end(&unpacker.builder, fields, stack);
}
