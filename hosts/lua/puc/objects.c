#include "hosts/lua/puc/objects.h"

#include "base/util.h"

/* The slots past stack_last that Lua keeps for metamethods and errors. */
#define EXTRA_SLOTS 8
#define MAX_STACK_BYTES (UINT32_C(1) << 28)
#define MAX_LINE_DELTAS 256

static ALWAYS_INLINE bool read_as(const struct reader *reader, void *to, uintptr_t from,
                                  size_t length, bool wild)
{
    return UNLIKELY(wild | reader->unsure) ? swv_walk_read_wild(reader->walk, to, from, length)
                                           : swv_walk_read(reader->walk, to, from, length);
}

static ALWAYS_INLINE bool fetch(const struct reader *reader, void *to, uintptr_t from,
                                size_t length, bool wild)
{
    return LIKELY(from % sizeof(uintptr_t) == 0) && LIKELY(read_as(reader, to, from, length, wild));
}

bool swvi_puc_thread(const struct reader *reader, uintptr_t at, bool wild, struct thread *thread)
{
    const __typeof__(reader->layout->state) *state = &reader->layout->state;
    uint8_t bytes[STATE_BYTES];
    if (!fetch(reader, bytes, at, state->size, wild) || bytes[TAG_OFFSET] != TAG_THREAD)
        return false;
    *thread = (struct thread){
        .at = at,
        .global = word_at(bytes, state->global),
        .error_jump = word_at(bytes, state->error_jump),
        .stack = word_at(bytes, state->stack),
        .stack_end = word_at(bytes, state->stack_last) + EXTRA_SLOTS * SLOT_SIZE,
        .top_call = word_at(bytes, state->call),
        .first_call = word_at(bytes, state->first_call),
        .saved_pc = word_at(bytes, state->saved_pc),
    };
    return true;
}

static bool in_stack(const struct thread *thread, uintptr_t slot)
{
    return slot >= thread->stack && slot < thread->stack_end;
}

/* Call records are an array in 5.1, and only the function tells a C call from a Lua one. */
static NOINLINE void finish_array_call(const struct reader *reader, const struct thread *thread,
                                       struct call *call)
{
    bool top = call->at == thread->top_call;
    call->parent = call->at - reader->layout->call.size;
    if (top)
        call->saved_pc = thread->saved_pc;
    struct function function;
    if (in_stack(thread, call->slot) && swvi_puc_callee(reader, thread, call, top, &function))
        call->kind = function.is_c ? CALL_C : CALL_LUA;
    else if (top) /* a record not yet filled in has no frame, like a C call that has not begun */
        call->kind = CALL_C;
}

void swvi_puc_call(const struct reader *reader, const struct thread *thread, uintptr_t at,
                   struct call *call)
{
    const __typeof__(reader->layout->call) *record = &reader->layout->call;
    bool array = reader->layout->state.first_call;
    *call = (struct call){.at = at, .kind = CALL_BROKEN};
    if (array && at == thread->first_call) {
        call->kind = CALL_END;
        return;
    }
    uintptr_t offset = at - thread->first_call;
    if (array && (offset > MAX_STACK_BYTES || (uint32_t)offset % record->size))
        return;
    uint8_t bytes[CALL_BYTES];
    if (array && reader->moving
            ? !swvi_window_read(&reader->moving->calls, reader->walk, bytes, at, record->size)
            : !fetch(reader, bytes, at, record->size, false))
        return;
    call->slot = word_at(bytes, record->function);
    /* From 5.4.5, the record holds the slot's offset while the stack is being moved. */
    if (call->slot < MAX_STACK_BYTES && call->slot < thread->stack && reader->layout->version > 503)
        call->slot += thread->stack;
    call->base = record->has_base ? word_at(bytes, record->base) : call->slot + SLOT_SIZE;
    call->saved_pc = word_at(bytes, record->saved_pc);
    call->status =
        int_at(bytes, record->status + record->status_size - 4) >> (32 - 8 * record->status_size);
    if (array) {
        finish_array_call(reader, thread, call);
        return;
    }
    call->parent = word_at(bytes, record->previous);
    /* In a sample, outer calls are seldom in the processor's caches. */
    __builtin_prefetch((const void *)call->parent);
    __builtin_prefetch((const void *)(call->parent + CALL_BYTES / 2));
    __builtin_prefetch((const void *)call->slot);
    bool is_lua = (call->status & (record->c_bit | record->lua_bit)) == record->lua_bit;
    call->kind = !call->parent ? CALL_END : is_lua ? CALL_LUA : CALL_C;
}

static ALWAYS_INLINE bool read_value(const struct reader *reader, uintptr_t slot, bool wild,
                                     struct value *value)
{
    uint8_t bytes[SLOT_SIZE];
    if (UNLIKELY(reader->moving)
            ? !swvi_window_read(&reader->moving->slots, reader->walk, bytes, slot, sizeof bytes)
            : !fetch(reader, bytes, slot, sizeof bytes, wild))
        return false;
    *value = (struct value){word_at(bytes, 0), bytes[TAG_OFFSET] & TAG_MASK};
    return true;
}

bool swvi_puc_value(const struct reader *reader, uintptr_t slot, struct value *value)
{
    return read_value(reader, slot, false, value);
}

bool swvi_puc_function(const struct reader *reader, struct value value, bool wild,
                       struct function *function)
{
    const __typeof__(reader->layout->closure) *closure = &reader->layout->closure;
    if (value.tag == TAG_LIGHT_FUNCTION) {
        *function = (struct function){.body = value.bits, .is_c = true};
        return true;
    }
    if (value.tag != TAG_CLOSURE && value.tag != TAG_C_CLOSURE)
        return false;
    uint8_t bytes[40];
    if (!fetch(reader, bytes, value.bits, closure->upvalues, wild) ||
        bytes[TAG_OFFSET] != (closure->is_c ? TAG_CLOSURE : value.tag))
        return false;
    *function = (struct function){
        .closure = value.bits,
        .body = word_at(bytes, closure->body),
        .upvalue_count = bytes[closure->upvalue_count],
        .is_c = closure->is_c ? bytes[closure->is_c] != 0 : value.tag == TAG_C_CLOSURE,
        .wild = wild,
    };
    return true;
}

__attribute__((flatten)) bool swvi_puc_callee(const struct reader *reader,
                                              const struct thread *thread, const struct call *call,
                                              bool wild, struct function *function)
{
    /* A slot outside the stack is in the stack's old block, which may have been freed. */
    bool moving = !in_stack(thread, call->slot);
    struct value value;
    return read_value(reader, call->slot, moving, &value) &&
           swvi_puc_function(reader, value, wild || moving || reader->moving, function);
}

static ALWAYS_INLINE bool decode_proto(const struct reader *reader, uintptr_t at,
                                       struct proto *proto)
{
    const __typeof__(reader->layout->proto) *fields = &reader->layout->proto;
    proto->at = at;
    proto->code = word_at(proto->bytes, fields->code);
    proto->code_count = int_at(proto->bytes, fields->code_count);
    return proto->bytes[TAG_OFFSET] == fields->tag && proto->code_count <= INT32_MAX;
}

bool swvi_puc_proto(const struct reader *reader, const struct function *function,
                    const struct call *call, struct proto *proto)
{
    if (function->is_c ||
        !fetch(reader, proto->bytes, function->body, reader->layout->proto.size, function->wild) ||
        !decode_proto(reader, function->body, proto) || swvi_puc_index(proto, call->saved_pc) < -1)
        return false;
    if (reader->moving) {
        swvi_note_live(reader->walk, function->closure);
        swvi_note_live(reader->walk, proto->at);
    }
    return true;
}

NOINLINE bool swvi_puc_is_running(const struct reader *reader, const struct function *function,
                                  const struct call *call)
{
    struct proto proto;
    return swvi_puc_proto(reader, function, call, &proto);
}

bool swvi_puc_constant_proto(const struct reader *reader, uintptr_t at, struct proto *proto)
{
    const uint8_t *changing = reader->layout->proto.changing;
    uint8_t *bytes = memset(proto->bytes, 0, sizeof proto->bytes);
    size_t start = MARK_OFFSET + 1;
    if (!fetch(reader, bytes + TAG_OFFSET, at + TAG_OFFSET, 1, false))
        return false;
    for (size_t i = 0; i < ARRAY_LENGTH(reader->layout->proto.changing) && changing[i]; i++) {
        if (!peek(reader, bytes + start, at + start, changing[i] - start))
            return false;
        start = changing[i] + sizeof(uintptr_t);
    }
    return peek(reader, bytes + start, at + start, reader->layout->proto.size - start) &&
           decode_proto(reader, at, proto);
}

bool swvi_puc_string(const struct reader *reader, uintptr_t at, bool wild, struct string *string)
{
    const __typeof__(reader->layout->string) *fields = &reader->layout->string;
    uint8_t tag, length;
    if (!at || !fetch(reader, &tag, at + TAG_OFFSET, sizeof tag, wild) || !is_string_tag(tag))
        return false;
    string->text = at + fields->text;
    if (tag == TAG_STRING && fields->short_length) {
        bool read = read_as(reader, &length, at + fields->short_length, sizeof length, wild);
        string->length = read ? length : 0;
        return read;
    }
    if (tag == TAG_LONG_STRING && fields->long_is_indirect)
        string->text = peek_word(reader, string->text);
    return fetch(reader, &string->length, at + 16, sizeof string->length, wild);
}

bool swvi_puc_append_string(const struct reader *reader, struct swvi_name *name, uintptr_t at)
{
    struct string string;
    return swvi_puc_string(reader, at, false, &string) &&
           swvi_name_append_read(name->text, reader->walk,
                                 reader->unsure ? swv_walk_read_wild : swv_walk_read, string.text,
                                 string.length);
}

/* From 5.4, lines are kept as deltas, with an absolute line for an instruction now and then. */
struct absolute_line {
    int32_t index, line;
};

/* The last absolute line at or before instruction `index`. */
static bool find_absolute_line(const struct reader *reader, const struct proto *proto, int index,
                               struct absolute_line *found)
{
    const __typeof__(reader->layout->proto) *fields = &reader->layout->proto;
    *found = (struct absolute_line){-1, (int32_t)int_at(proto->bytes, fields->first_line)};
    uintptr_t absolutes = word_at(proto->bytes, fields->absolute_lines);
    for (size_t low = 0, high = int_at(proto->bytes, fields->absolute_count); low < high;) {
        size_t middle = (low + high) / 2;
        struct absolute_line absolute;
        if (!peek(reader, &absolute, absolutes + middle * sizeof absolute, sizeof absolute))
            return false;
        if (absolute.index <= index) {
            *found = absolute;
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return found->index >= -1 && index - found->index <= MAX_LINE_DELTAS;
}

#define DELTA_WORDS 16

/* The sum of the signed bytes from `first` up to `end`, in words that have been copied whole. */
static uint32_t add_deltas(uint64_t words[static DELTA_WORDS], size_t first, size_t end)
{
    const uint64_t signs = 0x8080808080808080U, even = 0x00ff00ff00ff00ffU;
    size_t count = (end + 7) / 8;
    words[0] &= UINT64_MAX << 8 * first;
    words[count - 1] &= UINT64_MAX >> 8 * (8 * count - end);
    uint64_t sums = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t raised = words[i] ^ signs; /* each byte is 128 too high */
        sums += (raised & even) + (raised >> 8 & even);
    }
    return (uint32_t)(sums * 0x0001000100010001U >> 48) - 128 * 8 * (uint32_t)count;
}

int swvi_puc_line(const struct reader *reader, const struct proto *proto, int index)
{
    const __typeof__(reader->layout->proto) *fields = &reader->layout->proto;
    uintptr_t lines = word_at(proto->bytes, fields->lines);
    if (!lines || (uint32_t)index >= int_at(proto->bytes, fields->line_count))
        return 0;
    if (!fields->absolute_lines) {
        int32_t line;
        return peek(reader, &line, lines + (size_t)index * sizeof line, sizeof line) ? line : 0;
    }
    struct absolute_line absolute;
    if (!find_absolute_line(reader, proto, index, &absolute))
        return 0;
    uint32_t line = (uint32_t)absolute.line;
    uint64_t words[DELTA_WORDS];
    for (uintptr_t at = lines + (size_t)(absolute.index + 1), end = lines + (size_t)index + 1;
         at < end;) {
        uintptr_t start = at & ~(uintptr_t)7;
        size_t length = end - start < sizeof words ? end - start : sizeof words;
        if (UNLIKELY(!peek(reader, words, start, (length + 7) & ~(size_t)7)))
            return 0;
        line += add_deltas(words, at - start, length);
        at = start + length;
    }
    return (int)line;
}

int swvi_puc_called_register(const struct reader *reader, const struct proto *proto, uintptr_t pc)
{
    const struct bytecode *format = &reader->layout->bytecode;
    uint32_t instruction;
    if (pc == proto->code ||
        !peek(reader, &instruction, pc - sizeof instruction, sizeof instruction))
        return -1;
    uint32_t opcode = opcode_of(format, instruction);
    return opcode == format->call || opcode == format->tail_call
               ? (int)register_of(format, instruction)
               : -1;
}

/* From 5.4 a vararg function moves above its arguments, and leaves a copy where it was. */
bool swvi_puc_has_moved(const struct reader *reader, const struct call *call, uintptr_t slot)
{
    struct value left, moved;
    return !reader->layout->call.has_base && slot < call->slot &&
           swvi_puc_value(reader, slot, &left) && swvi_puc_value(reader, call->slot, &moved) &&
           left.bits == moved.bits;
}

/*
 * A parent whose function and pc disagree is being replaced by a tail call, which begins no run. So
 * is one that has not begun, except where the collector may run before a call's first instruction.
 */
bool swvi_puc_begins_run_by_code(const struct reader *reader, const struct thread *thread,
                                 const struct call *call, const struct call *parent)
{
    struct function function;
    struct proto proto;
    if (!swvi_puc_callee(reader, thread, parent, false, &function) ||
        !swvi_puc_proto(reader, &function, parent, &proto))
        return false;
    if (parent->saved_pc == proto.code)
        return collects_on_entry(reader->layout) && parent->saved_pc != call->saved_pc;
    return !swvi_puc_called_from(reader, call, parent,
                                 swvi_puc_called_register(reader, &proto, parent->saved_pc));
}
