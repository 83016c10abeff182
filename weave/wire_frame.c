#include "weave/wire_frame.h"

#include <string.h>

#include "base/util.h"

/* A longer one is left out, so that one odd module cannot make a record too large to send. */
#define MAX_BUILD_ID 64

/* The bits above these are for frames that have been given names: see symbols.h. */
#define CAPTURED_FLAGS 0xffff

#define TAIL_OFFSET offsetof(swv_frame, definition)
#define TAIL_SIZE (sizeof(swv_frame) - TAIL_OFFSET)

_Static_assert(sizeof(struct swvi_wire_frame) == 88, "release 1.0 sends this layout");

static struct swvi_piece text_piece(const char *text)
{
    return (struct swvi_piece){text ? text : "", text ? strlen(text) + 1 : 0};
}

size_t swvi_wire_frame_write(const swv_frame *frame, bool module_texts,
                             struct swvi_wire_frame *fixed,
                             struct swvi_piece pieces[static WIRE_FRAME_PIECES])
{
    static const swv_module none;
    const swv_module *module = frame->module ? frame->module : &none;
    *fixed = (struct swvi_wire_frame){.pc = frame->pc,
                                      .function_start = frame->function_start,
                                      .module_id = module->id,
                                      .module_start = module->start,
                                      .module_end = module->end,
                                      .module_bias = module->bias,
                                      .line = frame->line,
                                      .first_line = frame->first_line,
                                      .flags = frame->flags,
                                      .kind = frame->kind,
                                      .trust = frame->trust,
                                      .tier = frame->tier};
    pieces[0] = (struct swvi_piece){fixed, sizeof *fixed};
    struct swvi_piece *texts = pieces + 1;
    texts[WIRE_NAME] = text_piece(frame->name);
    texts[WIRE_SOURCE] = text_piece(frame->source);
    texts[WIRE_VM] = text_piece(frame->vm);
    texts[WIRE_PATH] = text_piece(module_texts ? module->path : NULL);
    texts[WIRE_BUILD_ID] = text_piece(NULL);
    if (module_texts && module->build_id_size && module->build_id_size <= MAX_BUILD_ID)
        texts[WIRE_BUILD_ID] = (struct swvi_piece){module->build_id, module->build_id_size};

    const char *tail = (const char *)frame + TAIL_OFFSET;
    fixed->tail_size = swvi_is_zero(tail, TAIL_SIZE) ? 0 : TAIL_SIZE;
    pieces[1 + WIRE_TEXTS] = (struct swvi_piece){tail, fixed->tail_size};

    size_t size = sizeof *fixed + fixed->tail_size;
    for (int i = 0; i < WIRE_TEXTS; i++) {
        fixed->sizes[i] = (uint32_t)texts[i].size;
        size += texts[i].size;
    }
    return size;
}

/* Returns the offset at which the texts end, or 0 if one overruns the bytes or lacks its NUL. */
static size_t find_texts(const struct swvi_wire_frame *fixed, const char *bytes, size_t size,
                         const char *texts[static WIRE_TEXTS])
{
    size_t at = sizeof *fixed;
    for (int i = 0; i < WIRE_TEXTS; i++) {
        size_t length = fixed->sizes[i];
        if (length > size - at || (length && i != WIRE_BUILD_ID && bytes[at + length - 1]))
            return 0;
        texts[i] = length ? bytes + at : NULL;
        at += length;
    }
    return at;
}

size_t swvi_wire_frame_read(const void *bytes, size_t size, swv_frame *frame, swv_module *module)
{
    struct swvi_wire_frame fixed;
    const char *texts[WIRE_TEXTS];
    if (size < sizeof fixed)
        return 0;
    memcpy(&fixed, bytes, sizeof fixed);
    size_t taken = find_texts(&fixed, bytes, size, texts);
    if (!taken || fixed.tail_size > size - taken || fixed.kind > SWV_KIND_JIT ||
        fixed.trust > SWV_TRUST_DERIVED)
        return 0;
    *module = (swv_module){.id = fixed.module_id,
                           .start = fixed.module_start,
                           .end = fixed.module_end,
                           .bias = fixed.module_bias,
                           .path = texts[WIRE_PATH] ? texts[WIRE_PATH] : "",
                           .build_id = (const uint8_t *)texts[WIRE_BUILD_ID],
                           .build_id_size = fixed.sizes[WIRE_BUILD_ID]};
    *frame = (swv_frame){.pc = fixed.pc,
                         .function_start = fixed.function_start,
                         .module = module->id ? module : NULL,
                         .name = texts[WIRE_NAME],
                         .source = texts[WIRE_SOURCE],
                         .vm = texts[WIRE_VM],
                         .line = fixed.line,
                         .first_line = fixed.first_line,
                         .flags = fixed.flags & CAPTURED_FLAGS,
                         .kind = fixed.kind,
                         .trust = fixed.trust,
                         .tier = fixed.tier};
    memcpy((char *)frame + TAIL_OFFSET, (const char *)bytes + taken,
           fixed.tail_size < TAIL_SIZE ? fixed.tail_size : TAIL_SIZE);
    return taken + fixed.tail_size;
}
