#include "hosts/python/identity.h"

#include "base/digest.h"
#include "hosts/python/lines.h"
#include "hosts/python/text.h"

/* Once a digest has done this much work, it takes in no more objects or operands. */
#define MOST_WORK 16384

/* Where the JIT keeps the instruction that it has replaced: see original_operand. */
enum {
    EXECUTORS_ITEMS = 8,
    EXECUTOR_OPERAND = 17
};

static struct swvi_digest begin(const struct reader *reader, uint64_t hash)
{
    return (struct swvi_digest){.walk = reader->walk, .read = swv_walk_read_wild, .hash = hash};
}

static bool goes_on(const struct swvi_digest *digest)
{
    return !digest->failed && digest->work < MOST_WORK;
}

static uintptr_t take_word(struct swvi_digest *digest, uintptr_t address)
{
    uintptr_t word;
    return swvi_digest_read(digest, &word, address, sizeof word) ? word : 0;
}

static void add_string(const struct reader *reader, struct swvi_digest *digest, uintptr_t object)
{
    struct python_string string;
    if (!swvi_python_read_string(reader, object, &string)) {
        digest->failed = true;
        return;
    }
    swvi_digest_number(digest, string.width);
    swvi_digest_memory(digest, string.characters, string.length * string.width);
}

static void add_bytes(const struct reader *reader, struct swvi_digest *digest, uintptr_t object)
{
    uintptr_t fields = object + reader->layout->header;
    swvi_digest_memory(digest, fields + 16, take_word(digest, fields));
}

/* The count of its digits has the sign: up to 3.11 as its own, and then in the two lowest bits. */
static void add_int(const struct reader *reader, struct swvi_digest *digest, uintptr_t object)
{
    uintptr_t fields = object + reader->layout->header, tag = take_word(digest, fields);
    bool is_tagged = reader->build->minor >= 12;
    size_t digits = is_tagged ? tag >> 3 : (intptr_t)tag < 0 ? -tag : tag;
    swvi_digest_number(digest, is_tagged ? tag & 3 : tag);
    swvi_digest_memory(digest, fields + 8, digits * sizeof(uint32_t));
}

/* The start of a type's name tells int from bool, and None from the ellipsis. */
static void add_type(struct swvi_digest *digest, uintptr_t fields)
{
    swvi_digest_memory(digest, take_word(digest, fields + TYPE_NAME), 2);
}

/* Returns true, and adds nothing, for a tuple. */
static bool add_atom(const struct reader *reader, struct swvi_digest *digest, uintptr_t object)
{
    const struct python_layout *layout = reader->layout;
    uintptr_t type = take_word(digest, object + layout->header - sizeof type);
    uint8_t family;
    if (!swvi_digest_read(digest, &family, type + layout->header + TYPE_FAMILY, 1))
        return false;
    swvi_digest_number(digest, family);
    if (family & FAMILY_STR) {
        add_string(reader, digest, object);
    } else if (family & FAMILY_BYTES) {
        add_bytes(reader, digest, object);
    } else if (family & FAMILY_INT) {
        add_type(digest, type + layout->header);
        add_int(reader, digest, object);
    } else if (!(family & FAMILY_TUPLE)) {
        /* Of the constants that are left, floats and complex numbers are the small ones. */
        size_t size = take_word(digest, type + layout->header + TYPE_SIZE);
        add_type(digest, type + layout->header);
        if (size - layout->header <= 2 * sizeof(double))
            swvi_digest_memory(digest, object + layout->header, size - layout->header);
        else if (size == layout->code.size)
            add_string(reader, digest, take_word(digest, object + layout->code.name));
    }
    return family & FAMILY_TUPLE;
}

/* Tuples within it count too, to a depth. */
static void add_tuple(const struct reader *reader, struct swvi_digest *digest, uintptr_t tuple)
{
    struct {
        uintptr_t item;
        size_t left;
    } open[4];
    size_t depth = 0;
    do {
        if (tuple && depth < ARRAY_LENGTH(open)) {
            open[depth].item = tuple + reader->layout->tuple_items;
            open[depth].left = take_word(digest, tuple + reader->layout->header);
            swvi_digest_number(digest, open[depth++].left);
        }
        while (depth && !open[depth - 1].left)
            depth--;
        if (!depth)
            break;
        uintptr_t item = take_word(digest, open[depth - 1].item);
        open[depth - 1].item += sizeof item;
        open[depth - 1].left--;
        tuple = add_atom(reader, digest, item) ? item : 0;
    } while (goes_on(digest));
}

/* The JIT puts ENTER_EXECUTOR in an instruction's place, and the executor keeps what was there. */
static uint8_t original_operand(const struct reader *reader, struct swvi_digest *digest,
                                const struct python_code *code, uintptr_t instruction)
{
    static const uint8_t enter_executor[] = {70, 255, 254}; /* from 3.13 */
    const struct python_layout *layout = reader->layout;
    uintptr_t executors = layout->code.executors ? word_at(code->head, layout->code.executors) : 0;
    uint8_t opcode = 0, operand = 0;
    swvi_digest_read(digest, &operand, instruction + 1, 1);
    if (!executors || reader->build->minor < 13 ||
        !swv_walk_read_wild(reader->walk, &opcode, instruction, 1) ||
        opcode != enter_executor[reader->build->minor - 13])
        return operand;
    uintptr_t executor =
        read_wild_word(reader, executors + EXECUTORS_ITEMS + operand * sizeof executor);
    swv_walk_read_wild(reader->walk, &operand, executor + layout->header + EXECUTOR_OPERAND, 1);
    return operand;
}

/*
 * From 3.11, opcodes and the caches between them change as the code runs, but operands do not. The
 * table of lines says where instructions begin. An operand is what tells + from -, for one.
 */
static NOINLINE void add_operands(const struct reader *reader, struct swvi_digest *digest,
                                  const struct python_code *code)
{
    const struct python_layout *layout = reader->layout;
    uintptr_t instruction = code->address + layout->code.bytecode;
    uintptr_t end = instruction + 2 * word_at(code->head, layout->header);
    struct line_table table;
    struct line_entry entry;
    swvi_python_lines_begin(reader, word_at(code->head, layout->code.lines), 0, &table);
    for (bool begins = true;
         instruction < end && goes_on(digest) && swvi_python_lines_next(&table, &entry);
         instruction += entry.size) {
        if (begins)
            swvi_digest_number(digest, original_operand(reader, digest, code, instruction));
        begins = entry.size < LONGEST_ENTRY;
    }
}

static NOINLINE bool has_columns(const struct reader *reader, const struct python_code *code)
{
    struct line_table table;
    struct line_entry entry;
    swvi_python_lines_begin(reader, word_at(code->head, reader->layout->code.lines), 0, &table);
    /* The first instructions are the compiler's own, and may have columns of 0 in any case. */
    for (int seen = 0, count = 0; count < 64 && swvi_python_lines_next(&table, &entry); count++)
        if (entry.has_columns && ++seen > 1)
            return true;
    return false;
}

uint64_t swvi_python_digest_place(const struct reader *reader, const struct python_code *code)
{
    const struct python_layout *layout = reader->layout;
    size_t counts = layout->code.counts, end = layout->code.first_line + sizeof(int32_t);
    struct swvi_digest digest =
        begin(reader, swvi_hash_bytes(0, code->head + counts, end - counts));
    swvi_digest_number(&digest, word_at(code->head, layout->header));
    add_string(reader, &digest, word_at(code->head, layout->code.name));
    add_string(reader, &digest, word_at(code->head, layout->code.file));
    return swvi_digest_result(&digest);
}

uint64_t swvi_python_digest_body(const struct reader *reader, const struct python_code *code,
                                 bool is_in_file, uint64_t place)
{
    const struct python_layout *layout = reader->layout;
    struct swvi_digest digest = begin(reader, place);
    add_bytes(reader, &digest, word_at(code->head, layout->code.lines));
    if (is_in_file && has_columns(reader, code))
        return swvi_digest_result(&digest);
    /* The pointers are read anew, so that a memo depends on them. */
    if (reader->build->minor == 10)
        add_bytes(reader, &digest, take_word(&digest, code->address + layout->code.bytecode));
    add_tuple(reader, &digest, take_word(&digest, code->address + layout->code.constants));
    add_tuple(reader, &digest, take_word(&digest, code->address + layout->code.names));
    add_tuple(reader, &digest, take_word(&digest, code->address + layout->code.variables));
    if (reader->build->minor > 10)
        add_operands(reader, &digest, code);
    return swvi_digest_result(&digest);
}
