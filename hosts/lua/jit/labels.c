#include "hosts/lua/jit/labels.h"

#include "hosts/lua/jit/machine.h"
#include "hosts/lua/labels.h"

#define MAX_COLLISIONS 256

/* The table of labels of the state that was last seen. */
struct state_labels {
    uintptr_t global;
    uint64_t table;
};

static uint32_t rotate(uint32_t bits, unsigned count)
{
    return bits << count | bits >> (32 - count);
}

/* How LuaJIT on x86-64 hashes a key that is an object other than a string. */
static uint32_t hash_object(uint64_t value)
{
    uint32_t high = (uint32_t)(value >> 32);
    uint32_t low = ((uint32_t)value ^ high) - rotate(high, 14);
    return (rotate(high, 19) ^ low) - rotate(low, 13);
}

/* table[key], or 0. */
static uint64_t look_up(const struct lj_reader *reader, uint64_t value, uint64_t key)
{
    uintptr_t at = lj_object(value, LJ_TABLE);
    struct lj_table table;
    if (!at || !lj_read(reader, &table, at, sizeof table) || table.type != LJ_TABLE)
        return 0;
    struct lj_node node = {.next =
                               table.nodes + (hash_object(key) & table.node_mask) * sizeof node};
    for (int i = 0;
         i < MAX_COLLISIONS && node.next && lj_read(reader, &node, node.next, sizeof node); i++)
        if (node.key == key)
            return node.value;
    return 0;
}

/* A stack that has just moved is read in freed memory, so only a function counts as evidence. */
static bool has_begun_anew(const struct lj_reader *reader, const struct lj_cursor *cursor,
                           uintptr_t origin)
{
    struct lj_reader unsure = lj_unsure(reader);
    uintptr_t bottom = origin ? lj_object(lj_word(&unsure, cursor->bottom), LJ_FUNCTION) : 0;
    return bottom && bottom != origin;
}

static void report_thread(const struct lj_reader *reader, struct state_labels *last,
                          const struct lj_cursor *cursor)
{
    if (last->global != cursor->global) {
        struct lj_reader unsure = lj_unsure(reader); /* the registry may be growing */
        uint64_t registry = lj_word(reader, cursor->global + reader->vm->build.registry);
        *last = (struct state_labels){cursor->global, look_up(&unsure, registry, registry)};
    }
    uintptr_t labels =
        lj_object(look_up(reader, last->table, lj_tagged(cursor->thread, LJ_THREAD)), LJ_STRING);
    struct {
        struct lj_string string;
        uintptr_t origin;
    } head;
    if (labels && lj_read(reader, &head, labels, sizeof head) && head.string.type == LJ_STRING &&
        !has_begun_anew(reader, cursor, head.origin))
        swv_walk_labels(reader->walk, (const char *)(labels + sizeof head),
                        head.string.length - ORIGIN_BYTES);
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
        uintptr_t thread = lj_word(&reader, cframe + offsetof(struct lj_cframe, thread));
        /* Until a C frame is on its thread's list, its fields are left from some dead frame. */
        struct lj_cursor cursor;
        if (thread != reported && swvi_lj_open(reported ? &reader : &unsure, thread, &cursor) &&
            swvi_lj_will_reach(&reader, &cursor, cframe)) {
            report_thread(&reader, &last, &cursor);
            reported = thread;
        }
    }
}
