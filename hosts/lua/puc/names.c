#include "hosts/lua/puc/names.h"

#include "base/util.h"
#include "hosts/lua/puc/tables.h"
#include "hosts/lua/puc/variables.h"

/*
 * For functions that no call names: callbacks, and those that were tail-called. Tables are not
 * searched for a file's functions, which are named later from the file's text.
 */
static bool search_name(const struct naming *naming, const struct proto *proto, uint64_t definition,
                        enum swvi_chunk_kind kind, struct found_name *found)
{
    uint64_t kin = swvi_hash(definition, proto->at);
    bool stripped = !int_at(proto->bytes, naming->reader->layout->proto.line_count);
    return swvi_puc_name_in_callers(naming, found) ||
           (kind != SWVI_CHUNK_FILE && swvi_puc_find_in_tables(naming, kin, found)) ||
           (stripped && swvi_puc_find_nearby(naming, ~kin, found));
}

void swvi_puc_name_lua(const struct naming *naming, const struct proto *proto,
                       enum swvi_chunk_kind kind, struct found_name *found, swv_vm_frame *frame)
{
    bool was_called = !(frame->flags & SWV_FRAME_TAIL_CALLED);
    if (!was_called || !swvi_puc_name_at_call(naming, found)) {
        /* A parameter's name is the last resort. The searches write over it. */
        bool has_alias = was_called && found->frame.name;
        if (!search_name(naming, proto, frame->definition, kind, found)) {
            if (!has_alias)
                return;
            swvi_puc_name_at_call(naming, found);
        }
    }
    frame->name = found->frame.name;
    frame->name_length = found->frame.name_length;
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
            remember_name(reader, found, 0);
            return;
        }
    }
    if (!swvi_puc_find_in_tables(naming, swvi_hash(code, naming->thread->global), found))
        swvi_puc_name_at_call(naming, found);
}
