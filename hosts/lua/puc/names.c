#include "hosts/lua/puc/names.h"

#include "base/util.h"
#include "hosts/lua/puc/tables.h"
#include "hosts/lua/puc/variables.h"

/* The name as the caller's code spells it, or NULL. */
static ALWAYS_INLINE const char *name_at_call(const struct naming *naming)
{
    const struct position *caller = naming->caller;
    return caller && (naming->function->is_c || !(caller->flags & SPELT_RESULT)) &&
                   swvi_puc_called_from(naming->reader, naming->call, naming->parent,
                                        caller->called)
               ? caller->name
               : NULL;
}

/*
 * For functions that no call names: callbacks, and those that were tail-called. Tables are not
 * searched for a file's functions, which are named later from the file's text.
 */
static bool search_name(const struct naming *naming, uint64_t kin, bool is_stripped,
                        enum swvi_chunk_kind kind, struct found_name *found)
{
    return swvi_puc_name_in_callers(naming, found) ||
           (kind != SWVI_CHUNK_FILE && swvi_puc_find_in_tables(naming, kin, found)) ||
           (is_stripped && swvi_puc_find_nearby(naming, ~kin, found));
}

void swvi_puc_name_lua(const struct naming *naming, const struct position *position,
                       enum swvi_chunk_kind kind, struct found_name *found, swv_vm_frame *frame)
{
    frame->name = frame->flags & SWV_FRAME_TAIL_CALLED ? NULL : name_at_call(naming);
    if ((frame->name && !(naming->caller->flags & SPELT_ALIAS)) ||
        swv_walk_is_named(naming->reader->walk, frame))
        return;
    uint64_t kin = swvi_hash(frame->definition, position->function.body);
    if (search_name(naming, kin, position->flags & POSITION_STRIPPED, kind, found))
        frame->name = found->frame.name;
}

void swvi_puc_name_c(const struct naming *naming, struct found_name *found)
{
    static const struct swvi_name unlisted[UNLISTED_COUNT] = {
        {"coroutine.wrap"}, {"string.gmatch"}, {"ipairs"}};
    const struct reader *reader = naming->reader;
    uintptr_t code = naming->function->body;
    for (int i = 0; i < UNLISTED_COUNT; i++) {
        if (code - reader->bias == reader->build->unlisted[i]) {
            if (swv_walk_recall(reader->walk, code, 0, &found->frame))
                return;
            found->text = unlisted[i];
            remember_name(reader, found);
            return;
        }
    }
    if (!swvi_puc_find_in_tables(naming, swvi_hash(code, naming->thread->global), found))
        found->frame = (swv_vm_frame){.size = sizeof found->frame, .name = name_at_call(naming)};
}
