/*
 * Tells which of the VM's functions each physical frame is in, and reads the frame's variables.
 * Roles, sites and places are defined in build.h. Signal-safe.
 */
#ifndef SWV_HOSTS_LUA_PUC_FRAMES_H
#define SWV_HOSTS_LUA_PUC_FRAMES_H

#include "hosts/lua/puc/objects.h"

/* The known function that holds an address of the VM's file, or NULL. */
const struct known_function *swvi_puc_known(const struct build *build, uintptr_t offset);

/* Sets the reader's `resizes`, and the innermost frames' roles and sites. */
void swvi_puc_classify_frames(struct reader *reader);

enum role swvi_puc_find_role(const struct reader *reader, const swv_frame *frame);

static inline enum role swvi_puc_role(const struct reader *reader, int index)
{
    if (LIKELY(index < reader->classified))
        return reader->frames[index] & 0xff;
    return swvi_puc_find_role(reader, swv_walk_frame(reader->walk, index));
}

const struct site *swvi_puc_find_site(const struct reader *reader, const swv_frame *frame);

/* The site that the frame will return to, or NULL. */
static inline const struct site *swvi_puc_site(const struct reader *reader, int index)
{
    if (UNLIKELY(index >= reader->classified))
        return swvi_puc_find_site(reader, swv_walk_frame(reader->walk, index));
    unsigned number = reader->frames[index] >> 8;
    return number ? &reader->build->sites[number - 1] : NULL;
}

/* The value that the frame keeps in a place, or 0. */
uintptr_t swvi_puc_place(const struct reader *reader, int index, unsigned place);

/* The lua_State of the nearest site from this frame outward, or 0. */
uintptr_t swvi_puc_state_at(const struct reader *reader, int index);

/*
 * Whether a collector's frame was called by the function that sets up calls. The call then has its
 * record and no frame, and finalizers run on top of it. See collects_on_entry.
 */
bool swvi_puc_delays_call(const struct reader *reader, int index);

/* Whether the frame is the protected call in which lua_resume runs a coroutine. */
static inline bool swvi_puc_resumes(const struct reader *reader, int index, const struct site *site)
{
    /*
     * Once a pcall in the coroutine has caught an error, a helper's frame may lie between the
     * protected call and lua_resume.
     */
    return site && site->kinds & SITE_PROTECTS &&
           (swvi_puc_role(reader, index + 1) == ROLE_RESUME ||
            swvi_puc_role(reader, index + 2) == ROLE_RESUME);
}

#endif
