/*
 * The offsets of the fields that we read in each version of PUC Lua, for a 64-bit build with the
 * default luaconf.h. No layout is trusted until calibration has proved it against the running VM.
 */
#ifndef SWV_HOSTS_LUA_PUC_LAYOUT_H
#define SWV_HOSTS_LUA_PUC_LAYOUT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* In every version a value is 8 bytes and then a tag, and an object is a pointer and then a tag. */
#define SLOT_SIZE 16
#define TAG_OFFSET 8
#define MARK_OFFSET 9 /* the collector's byte, after an object's tag */
#define TAG_MASK 0x3f

enum tag {
    TAG_STRING = 4,
    TAG_TABLE = 5,
    TAG_CLOSURE = 6, /* in 5.1, of a C function too */
    TAG_THREAD = 8,
    TAG_LONG_STRING = 20,
    TAG_LIGHT_FUNCTION = 22,
    TAG_C_CLOSURE = 38
};

/* The most that is read of each structure. */
#define STATE_BYTES 176
#define CALL_BYTES 72
#define PROTO_BYTES 128

#define NO_OPCODE 0xff

struct bytecode {
    uint8_t opcode_bits; /* register A follows these bits */
    uint8_t b_shift, c_shift, operand_bits;
    uint8_t jump_shift; /* a jump's distance fills the rest of the word */
    uint8_t move, get_upvalue, get_global, get_upvalue_field, get_field, self;
    uint8_t call, tail_call, jump, closure, extra_argument;
    uint8_t first_flagged, last_flagged; /* comparisons, whose A is a flag and no register */
    uint32_t field_constant_bit;         /* set if a field's key is a constant; 0 if it always is */
    uint32_t self_constant_bit;
};

struct layout {
    unsigned version; /* as LUA_VERSION_NUM */
    struct bytecode bytecode;
    struct {
        uint8_t size, function, previous, saved_pc, status, status_size;
        uint8_t base; /* if has_base; else the registers follow the function */
        bool has_base;
        uint8_t yielder; /* in 5.2 and 5.3: after a yield, the function's offset in the stack */
        uint32_t c_bit, lua_bit;
        /*
         * From 5.3.2 a bit says that the call began a run. From 5.2 until then, one says that it
         * has joined its caller's. In 5.4.0 and 5.4.1 every call begins a run.
         */
        uint32_t fresh_bit, joined_bit;
        uint32_t tail_bits;
    } call;
    struct {
        uint8_t size, global, call, stack, stack_last, error_jump;
        uint8_t first_call, saved_pc; /* 5.1 only, whose call records are an array */
        uint8_t status;               /* only with call.yielder */
    } state;
    struct {
        uint8_t is_c; /* until 5.2.0, where closures have one tag */
        uint8_t upvalue_count, body, upvalues;
        uint8_t upvalue_value; /* the offset in an upvalue of its value's address */
    } closure;
    struct {
        uint8_t size, tag, parameter_count, source, first_line;
        uint8_t code, code_count, constants, constant_count;
        uint8_t lines, line_count;
        uint8_t absolute_lines, absolute_count; /* from 5.4, in which `lines` are deltas */
        uint8_t locals, local_count, upvalues, upvalue_count, upvalue_size;
        uint8_t last_line, children, child_count;
        uint8_t changing[2]; /* in order, words that change as the program runs; or 0 */
    } proto;
    struct {
        uint8_t text;
        uint8_t short_length; /* 0 until 5.3.0, where all strings keep their length in one place */
        bool long_is_indirect;
    } string;
    struct {
        uint8_t size, key, key_tag;
        uint8_t next; /* in its chain: an address before 5.3, and then a distance in nodes */
    } node;
};

extern const struct layout swvi_puc_layouts[];
extern const size_t swvi_puc_layout_count;

#endif
