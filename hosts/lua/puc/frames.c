#include "hosts/lua/puc/frames.h"

#include <stdatomic.h>

const struct known_function *swvi_puc_known(const struct build *build, uintptr_t offset)
{
    for (size_t low = 0, high = build->function_count; low < high;) {
        size_t middle = (low + high) / 2;
        const struct known_function *function = &build->functions[middle];
        if (offset < function->start)
            high = middle;
        else if (offset - function->start >= function->length)
            low = middle + 1;
        else
            return function;
    }
    return NULL;
}

enum role swvi_puc_find_role(const struct reader *reader, const swv_frame *frame)
{
    if (!frame)
        return ROLE_NONE;
    uintptr_t pc = frame->pc - !(frame->flags & SWV_FRAME_EXACT_PC);
    const struct known_function *function = swvi_puc_known(reader->build, pc - reader->bias);
    return function ? function->role : ROLE_NONE;
}

static bool may_be_site(const swv_frame *frame)
{
    return frame->sp && !(frame->flags & (SWV_FRAME_EXACT_PC | SWV_FRAME_SCANNED));
}

const struct site *swvi_puc_find_site(const struct reader *reader, const swv_frame *frame)
{
    if (!frame || !may_be_site(frame))
        return NULL;
    const struct build *build = reader->build;
    for (const struct site *site = build->sites; site < build->sites + build->site_count; site++)
        if (site->pc == frame->pc - reader->bias)
            return site;
    return NULL;
}

static bool is_resizer(const struct swvi_resizers *resizers, uintptr_t offset)
{
    for (size_t i = 0; i < SWVI_MAX_RESIZERS; i++)
        if (offset - resizers->functions[i].start < resizers->functions[i].length)
            return true;
    return false;
}

/*
 * A "class" is all that the build says of a return address. From the top, it has the address in the
 * VM's file, a flag, a byte of 1 + the index of its site or 0, and a byte for its role.
 */
#define CLASS_ADDRESS_SHIFT 32
#define CLASS_RESIZES 0x10000

static NOINLINE uint64_t find_class(const struct reader *reader, const swv_frame *frame)
{
    const struct build *build = reader->build;
    uintptr_t pc = frame->pc - reader->bias;
    enum role role = swvi_puc_find_role(reader, frame);
    const struct site *site = role ? swvi_puc_find_site(reader, frame) : NULL;
    return pc << CLASS_ADDRESS_SHIFT | (is_resizer(&build->resizers, pc) ? CLASS_RESIZES : 0) |
           (uint64_t)(site ? site - build->sites + 1 : 0) << 8 | role;
}

static ALWAYS_INLINE uint64_t class_of(const struct reader *reader, _Atomic uint64_t *classes,
                                       uintptr_t bias, const swv_frame *frame)
{
    uintptr_t pc = frame->pc - bias;
    if (pc >> CLASS_ADDRESS_SHIFT)
        return 0;
    if (UNLIKELY(!may_be_site(frame)))
        return find_class(reader, frame);
    _Atomic uint64_t *pair = &classes[((uint32_t)pc * 0x9e3779b1U >> 25) * 2];
    uint64_t first = atomic_load_explicit(&pair[0], memory_order_relaxed);
    if (LIKELY(first >> CLASS_ADDRESS_SHIFT == pc))
        return first;
    uint64_t class = atomic_load_explicit(&pair[1], memory_order_relaxed);
    if (class >> CLASS_ADDRESS_SHIFT != pc) {
        atomic_store_explicit(&pair[1], first, memory_order_relaxed);
        atomic_store_explicit(&pair[0], class = find_class(reader, frame), memory_order_relaxed);
    }
    return class;
}

void swvi_puc_classify_frames(struct reader *reader)
{
    _Atomic uint64_t *classes = ((struct build *)reader->build)->classes;
    swv_walk *walk = reader->walk;
    uintptr_t bias = reader->bias;
    uint64_t all = 0;
    int depth = reader->depth;
    for (int index = 0; index < depth; index++) {
        uint64_t class = class_of(reader, classes, bias, swv_walk_frame(walk, index));
        if (LIKELY(index < CLASSIFIED_FRAMES))
            reader->frames[index] = (uint16_t) class;
        all |= class;
    }
    reader->classified = depth < CLASSIFIED_FRAMES ? depth : CLASSIFIED_FRAMES;
    reader->resizes = all & CLASS_RESIZES;
}

uintptr_t swvi_puc_place(const struct reader *reader, int index, unsigned place)
{
    uintptr_t value;
    if (place < PLACE_SLOT)
        return swv_walk_reg(reader->walk, index, SWV_REG_DWARF((int)place), &value) ? value : 0;
    const swv_frame *frame = swv_walk_frame(reader->walk, index);
    if (place >= PLACE_LIMIT || !frame || !frame->sp)
        return 0;
    uintptr_t address = frame->sp + (place - PLACE_SLOT) * sizeof value;
    return address < frame->cfa ? peek_word(reader, address) : 0;
}

uintptr_t swvi_puc_state_at(const struct reader *reader, int index)
{
    for (int depth = reader->depth; index < depth; index++) {
        const struct site *site = swvi_puc_site(reader, index);
        if (site && site->state != PLACE_NONE)
            return swvi_puc_place(reader, index, site->state);
    }
    return 0;
}

bool swvi_puc_delays_call(const struct reader *reader, int index)
{
    const struct build *build = reader->build;
    if (!collects_on_entry(reader->layout) || swvi_puc_role(reader, index + 1) != ROLE_PLUMBING)
        return false;
    const struct known_function *caller =
        swvi_puc_known(build, swv_walk_frame(reader->walk, index + 1)->pc - 1 - reader->bias);
    for (size_t i = 0; caller && i < build->site_count; i++)
        if (build->sites[i].kinds & SITE_CALLS_C &&
            swvi_puc_known(build, build->sites[i].pc - 1) == caller)
            return !swvi_puc_site(reader, index + 1);
    return false;
}
