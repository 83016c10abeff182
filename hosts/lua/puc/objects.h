/*
 * Reads a VM that may have stopped at any instruction: call records, functions, strings, lines.
 * Everything here is signal-safe, and fails rather than trust data that is inconsistent.
 *
 * A "thread" is a lua_State, and a "call record" is a CallInfo. A "run" is the Lua calls that one
 * native frame of the interpreter is executing: a call from Lua to Lua makes no native frame. A
 * "wild" address is one that may be garbage, and is read with swv_walk_read_wild.
 */
#ifndef SWV_HOSTS_LUA_PUC_OBJECTS_H
#define SWV_HOSTS_LUA_PUC_OBJECTS_H

#include <string.h>

#include "base/util.h"
#include "hosts/lua/memo.h"
#include "hosts/lua/name.h"
#include "hosts/lua/puc/build.h"
#include "hosts/lua/puc/layout.h"

#define CLASSIFIED_FRAMES 64

struct reader {
    swv_walk *walk;
    const struct layout *layout;
    const struct build *build;
    uintptr_t bias; /* added to an address in the VM's file, gives its address in memory */
    int depth;      /* as swv_walk_depth */
    bool unsure;    /* the layout is not proved yet, so any address may be garbage */
    bool resizes;   /* a resizer has a frame */
    struct moving {
        struct swvi_window slots, calls;
    } * moving; /* NULL unless a thread's stack or call records may have been freed */
    int classified;
    /* For the innermost physical frames: the role, and above it 1 + the site's index, or 0. */
    uint16_t frames[CLASSIFIED_FRAMES];
};

/* A lua_State. */
struct thread {
    uintptr_t at, global, error_jump;
    uintptr_t stack, stack_end;
    uintptr_t top_call;
    uintptr_t first_call, saved_pc; /* in 5.1 only */
};

/* A CallInfo. */
struct call {
    uintptr_t at;
    uintptr_t parent;
    uintptr_t slot; /* the stack slot that holds the function */
    uintptr_t base, saved_pc;
    uint32_t status;
    enum {
        CALL_LUA,
        CALL_C,
        CALL_END, /* the thread's base record, which stands for no call */
        CALL_BROKEN
    } kind;
};

struct value {
    uintptr_t bits;
    uint8_t tag;
};

struct function {
    uintptr_t closure; /* 0 for a light C function */
    uintptr_t body;    /* a prototype, or a C function's code */
    uint8_t upvalue_count;
    bool is_c;
    bool wild; /* the closure may be dead, and so its body garbage */
};

struct proto {
    uintptr_t at, code;
    uint32_t code_count;
    uint8_t bytes[PROTO_BYTES];
};

struct string {
    uintptr_t text;
    size_t length;
};

static inline bool is_string_tag(unsigned tag)
{
    return tag == TAG_STRING || tag == TAG_LONG_STRING;
}

static inline uintptr_t word_at(const uint8_t *bytes, size_t offset)
{
    uintptr_t word;
    memcpy(&word, bytes + offset, sizeof word);
    return word;
}

static inline uint32_t int_at(const uint8_t *bytes, size_t offset)
{
    uint32_t number;
    memcpy(&number, bytes + offset, sizeof number);
    return number;
}

/*
 * For memory that the VM keeps alive. A reader that is unsure has the kernel copy the memory
 * instead, since another thread could unmap it between a check and a load.
 */
static inline bool peek(const struct reader *reader, void *to, uintptr_t from, size_t length)
{
    return UNLIKELY(reader->unsure) ? swv_walk_read_wild(reader->walk, to, from, length)
                                    : swv_walk_read(reader->walk, to, from, length);
}

/* Returns 0 if the word is unreadable. */
static inline uintptr_t peek_word(const struct reader *reader, uintptr_t from)
{
    uintptr_t word;
    return peek(reader, &word, from, sizeof word) ? word : 0;
}

static inline uint8_t peek_byte(const struct reader *reader, uintptr_t from)
{
    uint8_t byte;
    return peek(reader, &byte, from, sizeof byte) ? byte : 0;
}

/* `wild` says that the address may be garbage. */
bool swvi_puc_thread(const struct reader *reader, uintptr_t at, bool wild, struct thread *thread);
void swvi_puc_call(const struct reader *reader, const struct thread *thread, uintptr_t at,
                   struct call *call);
bool swvi_puc_value(const struct reader *reader, uintptr_t slot, struct value *value);
bool swvi_puc_function(const struct reader *reader, struct value value, bool wild,
                       struct function *function);

/* This reads nothing that changes while the string lives, so a memo may depend on it. */
bool swvi_puc_string(const struct reader *reader, uintptr_t at, bool wild, struct string *string);

/* Appends the Lua string at `at`, as swvi_name_append_read does. */
bool swvi_puc_append_string(const struct reader *reader, struct swvi_name *name, uintptr_t at);

/* The function that a call is running. `wild` is for a call that may be starting or returning. */
bool swvi_puc_callee(const struct reader *reader, const struct thread *thread,
                     const struct call *call, bool wild, struct function *function);

/*
 * Reads the function's prototype. Fails unless the call's saved pc lies in the prototype's code,
 * which proves that the call is running this function.
 */
bool swvi_puc_proto(const struct reader *reader, const struct function *function,
                    const struct call *call, struct proto *proto);

/* The same proof, for a caller that has no use for the prototype. */
bool swvi_puc_is_running(const struct reader *reader, const struct function *function,
                         const struct call *call);

/* Reads only those bytes of a live prototype that never change, so a memo may depend on them. */
bool swvi_puc_constant_proto(const struct reader *reader, uintptr_t at, struct proto *proto);

/* The index of the instruction before a bytecode pointer, -1 at the start, -2 if outside. */
static inline int swvi_puc_index(const struct proto *proto, uintptr_t pc)
{
    uintptr_t offset = pc - proto->code;
    return offset % 4 || offset / 4 > proto->code_count ? -2 : (int)(offset / 4) - 1;
}

/* The line of an instruction, or 0 if the function was stripped of its lines. */
int swvi_puc_line(const struct reader *reader, const struct proto *proto, int index);

/* From 5.2 to 5.3.1 a finalizer may run on a call that has its record and has not begun. */
static inline bool collects_on_entry(const struct layout *layout)
{
    return layout->call.joined_bit;
}

/* As swvi_puc_begins_run, judged by whether the parent's current instruction made the call. */
bool swvi_puc_begins_run_by_code(const struct reader *reader, const struct thread *thread,
                                 const struct call *call, const struct call *parent);

/* Whether a Lua call is the outermost that its interpreter frame is running. */
static inline bool swvi_puc_begins_run(const struct reader *reader, const struct thread *thread,
                                       const struct call *call, const struct call *parent)
{
    const struct layout *layout = reader->layout;
    if (parent->kind != CALL_LUA)
        return true;
    /* 5.1 has no bit for this, and the joined bit is set only after a call's hook has run. */
    if (layout->state.first_call || layout->call.joined_bit)
        return !(call->status & layout->call.joined_bit) &&
               swvi_puc_begins_run_by_code(reader, thread, call, parent);
    return (call->status & layout->call.fresh_bit) == layout->call.fresh_bit;
}

static inline uint32_t opcode_of(const struct bytecode *format, uint32_t instruction)
{
    return instruction & ((1U << format->opcode_bits) - 1);
}

static inline uint32_t register_of(const struct bytecode *format, uint32_t instruction)
{
    return instruction >> format->opcode_bits & 0xff;
}

/* The register of the function that the instruction before `pc` calls, or -1 if it is no call. */
int swvi_puc_called_register(const struct reader *reader, const struct proto *proto, uintptr_t pc);

/* Whether the call's function was in this slot when it was called. */
bool swvi_puc_has_moved(const struct reader *reader, const struct call *call, uintptr_t slot);

/* Whether the parent's register `reg`, which may be -1, held the function of this call. */
static inline bool swvi_puc_called_from(const struct reader *reader, const struct call *call,
                                        const struct call *parent, int reg)
{
    uintptr_t slot = parent->base + (uintptr_t)reg * SLOT_SIZE;
    return reg >= 0 && (slot == call->slot || swvi_puc_has_moved(reader, call, slot));
}

#endif
