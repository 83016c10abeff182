#include "hosts/lua/jit/labels.h"

#include "hosts/lua/jit/machine.h"
#include "hosts/lua/labels.h"

#define MAX_COLLISIONS 256
#define NARROW_HASH_BIAS 0x04c11db7U

/* The table of labels of the state that was last seen. */
struct state_labels {
    uintptr_t global;
    uint64_t table;
};

static uint32_t rotate(uint32_t bits, unsigned count)
{
    return bits << count | bits >> (32 - count);
}

/* How LuaJIT hashes a key that is an object other than a string. */
static uint32_t hash_object(const struct lj_reader *reader, uint64_t value)
{
    uint32_t high =
        lj_is_narrow(reader) ? (uint32_t)value - NARROW_HASH_BIAS : (uint32_t)(value >> 32);
    uint32_t low = ((uint32_t)value ^ high) - rotate(high, 14);
    return (rotate(high, 19) ^ low) - rotate(low, 13);
}

/* table[key], or 0. */
static uint64_t look_up(const struct lj_reader *reader, uint64_t value, uint64_t key)
{
    uintptr_t at = lj_object(value, LJ_TABLE);
    struct lj_table table;
    if (!lj_read_table(reader, at, &table))
        return 0;
    struct lj_node node = {.next = table.nodes +
                                   (hash_object(reader, key) & table.node_mask) * sizeof node};
    for (int i = 0; i < MAX_COLLISIONS && node.next && lj_read_nodes(reader, &node, node.next, 1);
         i++)
        if (node.key == key)
            return node.value;
    return 0;
}

/* A stack that has just moved is read in freed memory, so only a function counts as evidence. */
static bool has_begun_anew(const struct lj_reader *reader, const struct lj_cursor *cursor,
                           uintptr_t origin)
{
    struct lj_reader unsure = lj_unsure(reader);
    struct lj_function bottom;
    return origin &&
           swvi_lj_function_at(&unsure, cursor->bottom + lj_frame_slots(reader) * LJ_SLOT,
                               &bottom) &&
           bottom.closure != origin;
}

static void report_thread(const struct lj_reader *reader, struct state_labels *last,
                          const struct lj_cursor *cursor)
{
    if (last->global != cursor->global) {
        struct lj_reader unsure = lj_unsure(reader); /* the registry may be growing */
        uint64_t registry = lj_registry(reader, cursor->global);
        *last = (struct state_labels){cursor->global, look_up(&unsure, registry, registry)};
    }
    uintptr_t labels =
        lj_object(look_up(reader, last->table, lj_tagged(cursor->thread, LJ_THREAD)), LJ_STRING);
    struct lj_string string;
    uintptr_t text = lj_text_of(reader, labels);
    if (lj_read_string_header(reader, labels, &string) &&
        !has_begun_anew(reader, cursor, lj_word(reader, text)))
        swv_walk_labels(reader->walk, (const char *)(text + ORIGIN_BYTES),
                        string.length - ORIGIN_BYTES);
}

/* Whether the frame is the interpreter's or a trace's, and has a whole C frame. */
static bool has_cframe(const struct lj_reader *reader, int index)
{
    const swv_frame *frame = swv_walk_frame(reader->walk, index);
    struct lj_compiled compiled;
    if (!frame->cfa)
        return false;
    if (swv_walk_role(reader->walk, index) != LJ_ROLE_INTERPRETER)
        return !frame->function_start && swvi_lj_is_compiled(reader, index, &compiled);
    enum lj_span_kind span = swvi_lj_span_at(reader->vm, lj_code_address(frame))->kind;
    return span != LJ_SPAN_PARTIAL && span != LJ_SPAN_LEAF;
}

void swvi_lj_report_labels(swv_walk *walk, void *user)
{
    const struct lj_reader reader = {.walk = walk, .vm = user}, unsure = lj_unsure(&reader);
    struct state_labels last = {0};
    uintptr_t reported = 0;
    for (int index = 0, depth = swv_walk_depth(walk); index < depth; index++) {
        if (!has_cframe(&reader, index))
            continue;
        uintptr_t cframe = swv_walk_frame(walk, index)->cfa - LJ_CFRAME_SIZE;
        uintptr_t thread = lj_cframe_thread(&reader, cframe);
        /* Until a C frame is on its thread's list, its fields are left from some dead frame. */
        struct lj_cursor cursor;
        if (thread != reported && swvi_lj_open(reported ? &reader : &unsure, thread, &cursor) &&
            swvi_lj_will_reach(&reader, &cursor, cframe)) {
            report_thread(&reader, &last, &cursor);
            reported = thread;
        }
    }
}
