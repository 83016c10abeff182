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

static const struct granule *granule_of(const struct build *build, uintptr_t offset)
{
    uintptr_t number = (offset - build->granules_start) >> build->granule_shift;
    return number < GRANULES ? &build->granules[number] : NULL;
}

static enum role role_in(const struct build *build, const struct granule *granule, uintptr_t offset)
{
    for (size_t i = granule->function;
         i < build->function_count && build->functions[i].start <= offset; i++)
        if (offset - build->functions[i].start < build->functions[i].length)
            return build->functions[i].role;
    return ROLE_NONE;
}

/* 1 + the index of the site, or 0. */
static uint8_t site_in(const struct build *build, const struct granule *granule, uintptr_t pc)
{
    size_t i = granule->site;
    while (i < build->site_count && build->sites[i].pc < pc)
        i++;
    return i < build->site_count && build->sites[i].pc == pc ? (uint8_t)(i + 1) : 0;
}

static bool is_resizer(const struct swvi_resizers *resizers, uintptr_t offset)
{
    for (size_t i = 0; i < SWVI_MAX_RESIZERS; i++)
        if (offset - resizers->functions[i].start < resizers->functions[i].length)
            return true;
    return false;
}

void swvi_puc_classify_frames(struct reader *reader)
{
    const struct build *build = reader->build;
    int depth = swv_walk_depth(reader->walk);
    reader->classified = depth < CLASSIFIED_FRAMES ? depth : CLASSIFIED_FRAMES;
    reader->resizes = false;
    for (int index = 0; index < depth; index++) {
        const swv_frame *frame = swv_walk_frame(reader->walk, index);
        uintptr_t pc = frame->pc - reader->bias, offset = pc - !(frame->flags & SWV_FRAME_EXACT_PC);
        const struct granule *granule = granule_of(build, offset);
        if (granule && granule->has_resizer && is_resizer(&build->resizers, offset))
            reader->resizes = true;
        if (index >= CLASSIFIED_FRAMES)
            continue;
        enum role role = granule ? role_in(build, granule, offset) : ROLE_NONE;
        reader->frames[index].role = (uint8_t)role;
        reader->frames[index].site = role && may_be_site(frame) ? site_in(build, granule, pc) : 0;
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
