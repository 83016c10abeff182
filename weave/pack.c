/* Writing the form that packed.h describes. */
#include <errno.h>
#include <limits.h>
#include <string.h>

#include "weave/packed.h"

/* It goes on counting once the room is used up. */
struct writer {
    uint8_t *bytes;
    size_t room, size;
};

struct packer {
    struct writer out;
    struct packed_history history;
    size_t text_count, module_count;
    const char *texts[PACKED_SLOTS];
    uint64_t module_ids[PACKED_SLOTS];
};

static void put_byte(struct writer *out, uint8_t byte)
{
    if (out->size < out->room)
        out->bytes[out->size] = byte;
    out->size++;
}

static void put_number(struct writer *out, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        put_byte(out, (uint8_t)(number | 0x80));
    put_byte(out, (uint8_t)number);
}

static void put_bytes(struct writer *out, const void *bytes, size_t size)
{
    if (size && out->size + size <= out->room)
        memcpy(out->bytes + out->size, bytes, size);
    out->size += size;
}

static void put_text(struct writer *out, const char *text)
{
    put_bytes(out, text, strlen(text) + 1);
}

static void put_module(struct writer *out, const swv_module *module)
{
    put_number(out, module->id);
    put_number(out, module->start);
    put_number(out, module->end - module->start);
    put_number(out, module->start - module->bias);
    put_number(out, module->build_id_size);
    put_bytes(out, module->build_id, module->build_id_size);
    put_text(out, module->path);
}

static uint64_t refer_to_text(struct packer *packer, const char *text)
{
    if (!text)
        return REFERENCE_NONE;
    for (size_t slot = 0; slot < PACKED_SLOTS && slot < packer->text_count; slot++) {
        const char *known = packer->texts[slot];
        if (known == text || (*known == *text && strcmp(known, text) == 0))
            return REFERENCE_SLOT + slot;
    }
    packer->texts[packer->text_count++ % PACKED_SLOTS] = text;
    return REFERENCE_NEW;
}

static uint64_t refer_to_module(struct packer *packer, const swv_module *module)
{
    if (!module)
        return REFERENCE_NONE;
    for (size_t slot = 0; slot < PACKED_SLOTS && slot < packer->module_count; slot++)
        if (packer->module_ids[slot] == module->id)
            return REFERENCE_SLOT + slot;
    packer->module_ids[packer->module_count++ % PACKED_SLOTS] = module->id;
    return REFERENCE_NEW;
}

static void list_fields(struct packer *packer, const swv_frame *frame,
                        uint64_t fields[static PACKED_FIELDS])
{
    fields[FIELD_PC] = frame->pc;
    fields[FIELD_FUNCTION_START] = frame->function_start;
    fields[FIELD_CFA] = frame->cfa;
    fields[FIELD_SP] = frame->sp;
    fields[FIELD_MODULE] = refer_to_module(packer, frame->module);
    fields[FIELD_FLAGS] = frame->flags;
    fields[FIELD_NAME] = refer_to_text(packer, frame->name);
    fields[FIELD_SOURCE] = refer_to_text(packer, frame->source);
    fields[FIELD_VM] = refer_to_text(packer, frame->vm);
    fields[FIELD_LINE] = (uint32_t)frame->line;
    fields[FIELD_FIRST_LINE] = (uint32_t)frame->first_line;
    fields[FIELD_DEFINITION] = frame->definition;
    fields[FIELD_INSTANCE] = frame->instance;
    fields[FIELD_KINDS] = frame->kind | (uint64_t)frame->trust << 8 | (uint64_t)frame->tier << 16;
    fields[FIELD_LINE_END] = (uint32_t)frame->line_end;
    memcpy(&fields[FIELD_EVIDENCE], frame->evidence.bits, sizeof frame->evidence.bits);
}

static void put_fields(struct packer *packer, bool is_physical,
                       const uint64_t fields[static PACKED_FIELDS])
{
    uint64_t mask = is_physical, changes[PACKED_FIELDS];
#pragma GCC unroll 32
    for (unsigned field = 0; field < PACKED_FIELDS; field++) {
        changes[field] = fields[field] ^ packed_prediction(&packer->history, is_physical, field);
        mask |= changes[field] ? FIELD_BIT(field) : 0;
        packer->history.last[is_physical][field] = fields[field];
    }
    packed_pass_frame(&packer->history, is_physical);
    put_number(&packer->out, mask);
    for (mask >>= 1; mask; mask &= mask - 1)
        put_number(&packer->out, changes[__builtin_ctzll(mask)]);
}

static void put_frame(struct packer *packer, const swv_frame *frame)
{
    uint64_t fields[PACKED_FIELDS];
    list_fields(packer, frame, fields);
    put_fields(packer, frame->flags & SWV_FRAME_PHYSICAL, fields);
    if (fields[FIELD_MODULE] == REFERENCE_NEW)
        put_module(&packer->out, frame->module);
    if (fields[FIELD_NAME] == REFERENCE_NEW)
        put_text(&packer->out, frame->name);
    if (fields[FIELD_SOURCE] == REFERENCE_NEW)
        put_text(&packer->out, frame->source);
    if (fields[FIELD_VM] == REFERENCE_NEW)
        put_text(&packer->out, frame->vm);
}

int swv_stack_pack(const swv_stack *stack, void *packed, size_t size)
{
    if (!stack || (size && !packed))
        return -EINVAL;
    struct packer packer = {.out = {.bytes = packed, .room = size}};
    const uint64_t head[] = {PACKED_FORM,  stack->frame_count, stack->skipped,
                             stack->flags, stack->end,         stack->activity};
    for (size_t i = 0; i < ARRAY_LENGTH(head); i++)
        put_number(&packer.out, head[i]);
    for (const struct node *node = swvi_first_node(stack); node; node = node->next)
        put_frame(&packer, &node->frame);
    if (packer.out.size > INT_MAX)
        return -EOVERFLOW;
    return size && packer.out.size > size ? -ENOBUFS : (int)packer.out.size;
}
