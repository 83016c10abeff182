/* What every way of naming a function is given. */
#ifndef SWV_HOSTS_LUA_PUC_NAMING_H
#define SWV_HOSTS_LUA_PUC_NAMING_H

#include "hosts/lua/puc/position.h"

/* The call whose function is to be named, and the call that made it. */
struct naming {
    const struct reader *reader;
    const struct thread *thread;
    const struct call *call, *parent;
    const struct function *function;
    const struct position *caller; /* the parent's, or NULL if it has none that can be read */
    int index; /* of the physical frame that runs the call, or SWV_WALK_UNPLACED */
};

/* What a memo is about, for swvi_memo_detail. */
enum memo_kind {
    MEMO_CHUNK = 1,
    MEMO_FUNCTION,
    MEMO_POSITION,
    MEMO_VARIABLE,
    MEMO_IN_TABLES,
    MEMO_NEARBY
};

/*
 * Each way gives a frame that has nothing but a name, and perhaps not that. The name may lie in
 * `text`.
 */
struct found_name {
    swv_vm_frame frame;
    struct swvi_name text;
};

/* Makes the frame point to the text, and remembers it. */
static inline void remember_name(const struct reader *reader, struct found_name *found)
{
    found->frame = (swv_vm_frame){.size = sizeof found->frame};
    swvi_name_give(&found->text, &found->frame);
    swv_walk_remember(reader->walk, &found->frame);
}

#endif
