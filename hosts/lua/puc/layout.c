#include "hosts/lua/puc/layout.h"

#include "base/util.h"

/* clang-format off */
#define LUA_51                                                                                     \
    .version = 501,                                                                                \
    .state = {.size = 176, .global = 32, .call = 40, .stack = 64, .stack_last = 56,                \
              .error_jump = 168, .first_call = 80, .saved_pc = 48},                                \
    .call = {.size = 40, .function = 8, .saved_pc = 24, .status = 36, .status_size = 4,            \
             .has_base = true, .base = 0, .tail_bits = UINT32_MAX},                                \
    .closure = {.is_c = 10, .upvalue_count = 11, .body = 32, .upvalues = 40, .upvalue_value = 16}, \
    .proto = {.size = 120, .tag = 9, .parameter_count = 113, .source = 64, .first_line = 96,       \
              .code = 24, .code_count = 80, .constants = 16, .constant_count = 76,                 \
              .last_line = 100, .children = 32, .child_count = 88,                                 \
              .lines = 40, .line_count = 84, .locals = 48, .local_count = 92,                      \
              .upvalues = 56, .upvalue_count = 72, .upvalue_size = 8, .changing = {104}},          \
    .string = {.text = 24},                                                                        \
    .node = {.size = 40, .key = 16, .key_tag = 24, .next = 32},                                    \
    .bytecode = {SIX_BIT_OPCODES, .get_upvalue = 4, .get_global = 5,                               \
                 .get_upvalue_field = NO_OPCODE, .get_field = 6, .self = 11, .jump = 22,           \
                 .first_flagged = 23, .last_flagged = 25, .call = 28, .tail_call = 29,             \
                 .closure = 36, .extra_argument = NO_OPCODE}

#define SIX_BIT_OPCODES                                                                            \
    .opcode_bits = 6, .b_shift = 23, .c_shift = 14, .operand_bits = 9, .jump_shift = 14,           \
    .field_constant_bit = 1 << 22, .self_constant_bit = 1 << 22, .move = 0

#define LUA_52(base_at, is_c_at, yielder_at)                                                       \
    .version = 502,                                                                                \
    .state = {.size = 120, .global = 24, .call = 32, .stack = 56, .stack_last = 48,                \
              .error_jump = 112, .status = 10},                                                    \
    .call = {.size = 64, .function = 0, .previous = 16, .saved_pc = (base_at) + 8, .status = 34,   \
             .status_size = 1, .has_base = true, .base = (base_at), .yielder = (yielder_at),       \
             .lua_bit = 1, .joined_bit = 4, .tail_bits = 64},                                      \
    .closure = {.is_c = (is_c_at), .upvalue_count = (is_c_at) ? 11 : 10, .body = 24,               \
                .upvalues = 32, .upvalue_value = 16},                                              \
    .proto = {.size = 128, .tag = 9, .parameter_count = 120, .source = 72, .first_line = 104,      \
              .code = 24, .code_count = 88, .constants = 16, .constant_count = 84,                 \
              .last_line = 108, .children = 32, .child_count = 96,                                 \
              .lines = 40, .line_count = 92, .locals = 48, .local_count = 100,                     \
              .upvalues = 56, .upvalue_count = 80, .upvalue_size = 16, .changing = {64, 112}},     \
    .string = {.text = 24},                                                                        \
    .node = {.size = 40, .key = 16, .key_tag = 24, .next = 32},                                    \
    .bytecode = {SIX_BIT_OPCODES, .get_upvalue = 5, .get_global = NO_OPCODE,                       \
                 .get_upvalue_field = 6, .get_field = 7, .self = 12, .jump = 23,                   \
                 .first_flagged = 24, .last_flagged = 26, .call = 29, .tail_call = 30,             \
                 .closure = NO_OPCODE, .extra_argument = 39}

#define LUA_53(run_bit, status_at, ...)                                                            \
    .version = 503,                                                                                \
    .state = {.size = 96, .global = 24, .call = 32, .stack = 56, .stack_last = 48,                 \
              .error_jump = 88, .status = (status_at)},                                            \
    .call = {.size = 72, .function = 0, .previous = 16, .saved_pc = 40, .status = 66,              \
             .status_size = 1, .has_base = true, .base = 32, .yielder = 56,                        \
             .lua_bit = 2, .run_bit = 8, .tail_bits = 32},                                         \
    .closure = {.upvalue_count = 10, .body = 24, .upvalues = 32, .upvalue_value = 0},              \
    .proto = {.size = 120, .tag = 9, .parameter_count = 10, .source = 104, .first_line = 40,       \
              .code = 56, .code_count = 24, .constants = 48, .constant_count = 20,                 \
              .last_line = 44, .children = 64, .child_count = 32,                                  \
              .lines = 72, .line_count = 28, .locals = 80, .local_count = 36,                      \
              .upvalues = 88, .upvalue_count = 16, .upvalue_size = 16, .changing = {96, 112}},     \
    .string = {__VA_ARGS__},                                                                       \
    .node = {.size = 32, .key = 16, .key_tag = 24, .next = 28},                                    \
    .bytecode = {SIX_BIT_OPCODES, .get_upvalue = 5, .get_global = NO_OPCODE,                       \
                 .get_upvalue_field = 6, .get_field = 7, .self = 12, .jump = 30,                   \
                 .first_flagged = 31, .last_flagged = 33, .call = 36, .tail_call = 37,             \
                 .closure = NO_OPCODE, .extra_argument = 46}

#define STATE_54(stack_at, jump_at)                                                                \
    .state = {.size = 96, .global = 24, .call = 32, .stack = (stack_at),                           \
              .stack_last = (stack_at) - 8, .error_jump = (jump_at)}

#define CALL_54(status_at, c, fresh, tail)                                                         \
    .call = {.size = 64, .function = 0, .previous = 16, .saved_pc = 32, .status = (status_at),     \
             .status_size = 64 - (status_at), .c_bit = (c), .fresh_bit = (fresh),                  \
             .tail_bits = (tail)}

#define OBJECTS_54(indirect, extra, self_bit)                                                      \
    .closure = {.upvalue_count = 10, .body = 24, .upvalues = 32, .upvalue_value = 16},             \
    .proto = {.size = 120, .tag = 10, .parameter_count = 10, .source = 112, .first_line = 44,      \
              .code = 64, .code_count = 24, .constants = 56, .constant_count = 20,                 \
              .last_line = 48, .children = 72, .child_count = 32,                                  \
              .lines = 88, .line_count = 28, .absolute_lines = 96, .absolute_count = 40,           \
              .locals = 104, .local_count = 36,                                                    \
              .upvalues = 80, .upvalue_count = 16, .upvalue_size = 16},                            \
    .string = {.text = 24, .short_length = 11, .long_is_indirect = (indirect)},                    \
    .node = {.size = 24, .key = 16, .key_tag = 9, .next = 12},                                     \
    .bytecode = {.opcode_bits = 7, .b_shift = 16, .c_shift = 24, .operand_bits = 8,                \
                 .jump_shift = 7, .self_constant_bit = (self_bit), .move = 0, .get_upvalue = 9,    \
                 .get_global = NO_OPCODE, .get_upvalue_field = 11, .get_field = 14, .self = 20,    \
                 .jump = 56, .first_flagged = NO_OPCODE, .call = 68, .tail_call = 69,              \
                 .closure = NO_OPCODE, .extra_argument = (extra)}

#define LUA_54 .version = 504, OBJECTS_54(false, 82, 1 << 15)
#define LUA_55 .version = 505, OBJECTS_54(true, 84, 0)

const struct layout swvi_puc_layouts[] = {
    {LUA_51},
    {LUA_52(48, 0, 40)},                                      /* from 5.2.1 */
    {LUA_52(40, 10, 64)},                                     /* 5.2.0 */
    {LUA_53(fresh_bit, 12, .text = 24, .short_length = 11)},  /* from 5.3.2 */
    {LUA_53(joined_bit, 10, .text = 24, .short_length = 11)}, /* 5.3.1 */
    {LUA_53(joined_bit, 10, .text = 32)},                     /* 5.3.0 */
    {LUA_54, STATE_54(48, 88), CALL_54(62, 2, 4, 32)},        /* from 5.4.3 */
    {LUA_54, STATE_54(48, 80), CALL_54(62, 2, 4, 32)},        /* 5.4.2 */
    {LUA_54, STATE_54(48, 80), CALL_54(62, 2, 0, 16)},        /* 5.4.1 */
    {LUA_54, STATE_54(56, 88), CALL_54(62, 2, 0, 16)},        /* 5.4.0 */
    {LUA_55, STATE_54(48, 88), CALL_54(60, 1 << 15, 1 << 16, 1 << 22)},
};
/* clang-format on */

const size_t swvi_puc_layout_count = ARRAY_LENGTH(swvi_puc_layouts);
