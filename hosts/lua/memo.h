/* What both VMs add to swv_walk_recall. Signal-safe. */
#ifndef SWV_HOSTS_LUA_MEMO_H
#define SWV_HOSTS_LUA_MEMO_H

#include <stackweave/vm.h>

/* The `detail` of a key. A VM keeps memos of up to eight kinds, whose keys must not meet. */
static inline uint64_t swvi_memo_detail(unsigned kind, uint64_t rest)
{
    return rest << 3 | kind;
}

/* As swv_walk_recall, but notes no reads after a miss: for a search that comes before those. */
static inline bool swvi_recall_quietly(swv_walk *walk, uintptr_t object, uint64_t detail,
                                       swv_vm_frame *frame)
{
    return swv_walk_recall(walk, object, detail, frame) || swv_walk_recall(walk, 0, 0, NULL);
}

#endif
