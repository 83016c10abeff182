#include "hosts/lua/puc/frames.h"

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

static const struct site *find_site(const struct reader *reader, const swv_frame *frame)
{
    if (!frame || !frame->sp || frame->flags & (SWV_FRAME_EXACT_PC | SWV_FRAME_SCANNED))
        return NULL;
    const struct build *build = reader->build;
    for (const struct site *site = build->sites; site < build->sites + build->site_count; site++)
        if (site->pc == frame->pc - reader->bias)
            return site;
    return NULL;
}

const struct site *swvi_puc_site(const struct reader *reader, int index)
{
    if (index >= reader->classified)
        return find_site(reader, swv_walk_frame(reader->walk, index));
    unsigned number = reader->frames[index].site;
    return number ? &reader->build->sites[number - 1] : NULL;
}

void swvi_puc_classify_frames(struct reader *reader)
{
    const swv_frame *frame;
    for (int index = 0; index < CLASSIFIED_FRAMES && (frame = swv_walk_frame(reader->walk, index));
         index++) {
        enum role role = swvi_puc_find_role(reader, frame);
        const struct site *site = role ? find_site(reader, frame) : NULL;
        reader->frames[index].role = (uint8_t)role;
        reader->frames[index].site = site ? (uint8_t)(site - reader->build->sites + 1) : 0;
        reader->classified = index + 1;
    }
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
    for (int depth = swv_walk_depth(reader->walk); index < depth; index++) {
        const struct site *site = swvi_puc_site(reader, index);
        if (site && site->state != PLACE_NONE)
            return swvi_puc_place(reader, index, site->state);
    }
    return 0;
}

bool swvi_puc_resumes(const struct reader *reader, int index, const struct site *site)
{
    /*
     * Once a pcall in the coroutine has caught an error, a helper's frame may lie between the
     * protected call and lua_resume.
     */
    return site && site->kinds & SITE_PROTECTS &&
           (swvi_puc_role(reader, index + 1) == ROLE_RESUME ||
            swvi_puc_role(reader, index + 2) == ROLE_RESUME);
}
