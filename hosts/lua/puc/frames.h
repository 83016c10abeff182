/* What the physical frames of a walk are to the VM. Signal-safe. */
#ifndef SWV_HOSTS_LUA_PUC_FRAMES_H
#define SWV_HOSTS_LUA_PUC_FRAMES_H

#include "hosts/lua/puc/objects.h"

/* The function of the build that holds an address, or NULL. */
const struct known_function *swvi_puc_known(const struct build *build, uintptr_t offset);

/* Looks at the frames once, so that later questions are cheap. */
void swvi_puc_survey(struct reader *reader);

enum role swvi_puc_find_role(const struct reader *reader, const swv_frame *frame);

static inline enum role swvi_puc_role(const struct reader *reader, int index)
{
    if (index < reader->surveyed)
        return reader->frames[index].role;
    return swvi_puc_find_role(reader, swv_walk_frame(reader->walk, index));
}

/* The site at which the frame is waiting, or NULL. */
const struct site *swvi_puc_site(const struct reader *reader, int index);

/* What the frame keeps in a place, or 0. */
uintptr_t swvi_puc_place(const struct reader *reader, int index, unsigned place);

/* The lua_State of the nearest site from this frame outward, or 0. */
uintptr_t swvi_puc_state_at(const struct reader *reader, int index);

/* Whether the frame is the protected call in which lua_resume runs a coroutine. */
bool swvi_puc_resumes(const struct reader *reader, int index, const struct site *site);

#endif
