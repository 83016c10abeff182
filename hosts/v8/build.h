/* What calibration learns about one build of V8. */
#ifndef SWV_HOSTS_V8_BUILD_H
#define SWV_HOSTS_V8_BUILD_H

#include "hosts/v8/machine.h"

/* Where fields are, in bytes from the untagged start of their object. 0 if a release has none. */
struct v8_offsets {
    uint8_t function_shared;
    uint8_t shared_data, shared_builtin, shared_name, shared_script, shared_flags;
    uint8_t script_url;
    uint8_t debug_info_script;
    uint8_t bytecode_positions, bytecode_data;
    uint8_t code_header; /* the size of the object that holds instructions, without them */
    uint8_t code_data, code_positions, code_start, code_flags, code_size;

    /* These are indexes into a ScopeInfo, in words after its map. */
    uint8_t scope_variables; /* where the part begins whose length varies */
    uint8_t scope_positions; /* 0 if they are in that part */

    /* These are indexes into the deoptimisation data of optimised code. */
    uint8_t deopt_literals, deopt_id, deopt_shared, deopt_inlinings;
};

/* Instance types, as maps hold them. V8_NO_TYPE if a release has none. */
struct v8_types {
    uint16_t map, function, shared, shared_wrapper, scope_info, script, debug_info;
    uint16_t bytecode, interpreter_data, code, instructions;
    uint16_t fixed_array, weak_array, byte_array;
    uint16_t protected_array, trusted_array, trusted_weak_array, trusted_byte_array;
};

#define V8_NO_TYPE 0xffff

/* An instruction's operands are 1, 2 or 4 bytes wide, as a prefix says. */
#define V8_OPERAND_SCALES 3

struct v8_build {
    uint16_t version; /* 100 * major + minor: 1306 is V8 13.6, which Node 24 has */
    struct v8_offsets at;
    struct v8_types types;
    uint8_t baseline_kind;              /* Maglev's and TurboFan's kinds of code follow it */
    uint64_t module_start, module_size; /* in the file's terms */
    uint8_t bytecode_sizes[V8_OPERAND_SCALES][256]; /* 0 where unknown */
    struct v8_machine machine;
};

/* A build as it is loaded: the shape that a struct swvi_instance has for this host. */
struct __attribute__((may_alias)) v8_vm {
    uintptr_t bias;
    struct v8_build build;
};

/* The slots of a JavaScript frame, from its frame pointer. They are the same in every release. */
#define V8_FP_CONTEXT (-8)
#define V8_FP_FUNCTION (-16)
#define V8_FP_BYTECODE (-32)
#define V8_FP_BYTECODE_OFFSET (-40)

/* For calibration: the value of the variable v8dbg_NAME. Returns false if there is none. */
bool swvi_v8_published(const struct swvi_binary *binary, const char *name, int32_t *value);

#endif
