#include "hosts/lua/puc/prove.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/util.h"
#include "hosts/lua/puc/tables.h"
#include "hosts/lua/puc/variables.h"

/* Blank lines in the script. They are too many for a delta, so absolute lines are proved too. */
#define GAP 200

char *swvi_puc_proof_script(void)
{
    char gap[GAP + 1] = {0}, *script;
    memset(gap, '\n', GAP);
    int length = asprintf(&script,
                          "local probe, M = ...\n"
                          "local function inner(a, b)%s\n"
                          "  probe(1, M)\n"
                          "end\n"
                          "function M.middle()\n"
                          "  inner()\n"
                          "end\n"
                          "local function replacing()\n"
                          "  M.middle()\n"
                          "end\n"
                          "local object = setmetatable({}, {__index = function()\n"
                          "  return replacing()\n"
                          "end})\n"
                          "local function outer()\n"
                          "  return object.key, 1\n"
                          "end\n"
                          "outer()\n",
                          gap);
    return length < 0 ? NULL : script;
}

static const struct expected {
    const char *name; /* as its caller spells it */
    int first_line, line, last_line, parameters, children;
    bool begins_run, tail_called;
} expected_calls[] = {
    {"inner", 2, GAP + 3, GAP + 4, 2, 0, false, false},
    {"M.middle", GAP + 5, GAP + 6, GAP + 7, 0, 0, false, false},
    {"", GAP + 8, GAP + 9, GAP + 10, 0, 0, true, true},
    {"outer", GAP + 14, GAP + 15, GAP + 16, 0, 0, false, false},
    {"", 0, GAP + 17, 0, 0, 5, true, false},
};

static bool has_chunk_name(const struct reader *reader, const struct proto *proto)
{
    struct swvi_name source = {{0}};
    return swvi_puc_append_string(reader, &source,
                                  word_at(proto->bytes, reader->layout->proto.source)) &&
           strcmp(source.text, PROOF_CHUNK) == 0;
}

static bool has_children(const struct reader *reader, const struct proto *proto, int count)
{
    const __typeof__(reader->layout->proto) *fields = &reader->layout->proto;
    uint8_t tag;
    if ((int)int_at(proto->bytes, fields->child_count) != count)
        return false;
    uintptr_t children = word_at(proto->bytes, fields->children);
    return !count ||
           (peek(reader, &tag, peek_word(reader, children) + TAG_OFFSET, 1) && tag == fields->tag);
}

static bool prove_call(const struct reader *reader, const struct thread *thread,
                       const struct call *call, const struct call *parent,
                       const struct expected *expected)
{
    const struct layout *layout = reader->layout;
    struct function function;
    struct proto proto;
    if (call->kind != CALL_LUA || call->slot < thread->stack || call->slot >= thread->stack_end ||
        !swvi_puc_callee(reader, thread, call, true, &function) ||
        !swvi_puc_proto(reader, &function, call, &proto))
        return false;
    struct swvi_name name = {{0}};
    struct proto caller;
    if (parent->kind == CALL_LUA && swvi_puc_callee(reader, thread, parent, false, &function) &&
        swvi_puc_proto(reader, &function, parent, &caller) &&
        swvi_puc_called_from(reader, call, parent,
                             swvi_puc_called_register(reader, &caller, parent->saved_pc)))
        swvi_puc_spell_call(reader, &caller, parent->saved_pc, &name);
    bool always_fresh = layout->version == 504 && !layout->call.fresh_bit;
    return has_chunk_name(reader, &proto) && strcmp(name.text, expected->name) == 0 &&
           proto.code_count == int_at(proto.bytes, layout->proto.line_count) &&
           (int)int_at(proto.bytes, layout->proto.first_line) == expected->first_line &&
           (int)int_at(proto.bytes, layout->proto.last_line) == expected->last_line &&
           has_children(reader, &proto, expected->children) &&
           proto.bytes[layout->proto.parameter_count] == expected->parameters &&
           swvi_puc_line(reader, &proto, swvi_puc_index(&proto, call->saved_pc)) ==
               expected->line &&
           !(call->status & layout->call.tail_bits) == !expected->tail_called &&
           swvi_puc_begins_run(reader, thread, call, parent) ==
               (expected->begins_run || always_fresh);
}

bool swvi_puc_prove(const struct observation *seen, uintptr_t probe)
{
    const struct reader *reader = &seen->reader;
    struct thread thread;
    if (!swvi_puc_thread(reader, seen->state, true, &thread) ||
        thread.stack_end - thread.stack > 1024 * SLOT_SIZE ||
        thread.error_jump < swv_walk_frame(reader->walk, seen->probe)->cfa ||
        thread.error_jump >= swv_walk_frame(reader->walk, seen->entry)->sp)
        return false;
    struct call call, parent;
    struct function function;
    swvi_puc_call(reader, &thread, thread.top_call, &call);
    if (call.kind != CALL_C || !swvi_puc_callee(reader, &thread, &call, true, &function) ||
        !function.is_c || function.body != probe)
        return false;
    swvi_puc_call(reader, &thread, call.parent, &call);
    for (size_t i = 0; i < ARRAY_LENGTH(expected_calls); i++, call = parent) {
        swvi_puc_call(reader, &thread, call.parent, &parent);
        if (!prove_call(reader, &thread, &call, &parent, &expected_calls[i]))
            return false;
    }
    return call.kind == CALL_END;
}

/* The registry is the only value in the global state that is a table. */
static uint32_t find_registry(const struct reader *reader, uintptr_t global)
{
    for (uint32_t offset = 8; offset < 256; offset += 8) {
        struct value value;
        uint8_t tag;
        if (swvi_puc_value(reader, global + offset, &value) && value.tag == TAG_TABLE &&
            swv_walk_read_wild(reader->walk, &tag, value.bits + TAG_OFFSET, 1) && tag == TAG_TABLE)
            return offset;
    }
    return 0;
}

void swvi_puc_prove_tables(const struct observation *seen, struct build *build, uintptr_t table,
                           uintptr_t probe)
{
    const struct reader *reader = &seen->reader;
    struct thread thread;
    uint8_t bytes[48];
    if (!swvi_puc_thread(reader, seen->state, false, &thread) ||
        !peek(reader, bytes, table, sizeof bytes))
        return;
    /*
     * Redis adds a field before the size, so the offsets are searched for. A table of five fields
     * has 2^3 nodes, and padding cannot pass for that 3, since our allocator clears new memory.
     */
    for (build->table_log_size = 11; build->table_log_size <= 20; build->table_log_size++) {
        if (bytes[build->table_log_size] != 3)
            continue;
        for (build->table_nodes = 24; build->table_nodes <= 40; build->table_nodes += 8) {
            struct function function;
            if (swvi_puc_function(reader, swvi_puc_field(reader, table, "probe"), true,
                                  &function) &&
                function.body == probe) {
                build->registry = find_registry(reader, thread.global);
                return;
            }
        }
    }
    build->table_log_size = build->table_nodes = 0;
}
