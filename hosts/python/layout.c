/*
 * A build describes itself in two ways. Its types have sizes, and tables of the members that
 * scripts may read. From 3.13, _PyRuntime also begins with a table of offsets for debuggers. The
 * few offsets that neither gives are fixed for a minor version, and are trusted only if the sizes
 * and offsets around them are as that version has them.
 */
#include "hosts/python/layout.h"

#include <string.h>

#include "base/util.h"

struct member {
    uint64_t name, type, offset, flags, doc;
};

#define MOST_MEMBERS 64

/* Up to 3.12, the layout is this, and the members of the code type say the rest. */
static const struct fixed {
    struct python_layout layout;
    uint16_t frame_object_size;
} fixed_layouts[] = {
    {{.runtime = {32},
      .interpreter = {.threads = 8},
      .thread = {.next = 8, .id = 176, .frame = 24, .cframe = 48, .root_cframe = 264},
      .cframe = {.previous = 8},
      .frame = {24, 104, .code = 32, .previous = 24, .instruction = 96, .generator = 88,
                .stack_depth = 80},
      .code = {176, .variables = 72, .bytecode = 48},
      .string = {48, 72, 2}},
     360},
    {{.runtime = {40},
      .interpreter = {.threads = 16},
      .thread =
          {.next = 8, .id = 152, .cframe = 56, .root_cframe = 336, .chunk = 296, .exceptions = 120},
      .cframe = {.frame = 8, .previous = 16},
      .frame = {32, 72, .code = 32, .previous = 48, .instruction = 56, .owner = 69, .is_entry = 68},
      .code = {184, .variables = 96, .bytecode = 184},
      .string = {48, 72, 2}},
     120},
    {{.runtime = {40},
      .interpreter = {.threads = 72},
      .thread =
          {.next = 8, .id = 136, .cframe = 56, .root_cframe = 272, .chunk = 232, .exceptions = 104},
      .cframe = {.frame = 0, .previous = 8},
      .frame = {0, 72, .code = 0, .previous = 8, .instruction = 56, .owner = 70},
      .code = {192, .version = 92, .variables = 96, .bytecode = 192},
      .string = {40, 56, 2}},
     120}};

/* Where the debuggers' table has each offset, in 3.13, 3.14 and 3.15; 0 if it has not. */
#define ROW(field, ...)                        \
    {                                          \
        offsetof(struct python_layout, field), \
        {                                      \
            __VA_ARGS__                        \
        }                                      \
    }
static const struct {
    uint16_t field, places[3];
} table_rows[] = {ROW(header, 360, 408, 472),
                  ROW(runtime.interpreters, 40, 40, 40),
                  ROW(interpreter.next, 64, 64, 64),
                  ROW(interpreter.threads, 72, 72, 72),
                  ROW(thread.next, 168, 192, 192),
                  ROW(thread.frame, 184, 208, 208),
                  ROW(thread.id, 192, 216, 240),
                  ROW(thread.chunk, 208, 232, 256),
                  ROW(frame.previous, 232, 256, 320),
                  ROW(frame.code, 240, 264, 328),
                  ROW(frame.instruction, 248, 272, 336),
                  ROW(frame.owner, 264, 288, 352),
                  ROW(frame.bytecode_copy, 0, 304, 368),
                  ROW(code.file, 280, 320, 384),
                  ROW(code.name, 296, 336, 400),
                  ROW(code.lines, 304, 344, 408),
                  ROW(code.first_line, 312, 352, 416),
                  ROW(code.counts, 320, 360, 424),
                  ROW(code.variables, 328, 368, 432),
                  ROW(code.bytecode, 344, 384, 448),
                  ROW(code.bytecode_copies, 0, 392, 456),
                  ROW(string.ascii, 560, 640, 736)};

#define TABLE_BYTES 744

static uint64_t number_at(const struct swvi_binary *binary, const char *address)
{
    uint64_t number = 0;
    if (swvi_binary_holds(binary, address, sizeof number))
        memcpy(&number, address, sizeof number);
    return number;
}

static bool points_to_text(const struct swvi_binary *binary, const void *pointer, const char *text)
{
    const char *found = swvi_binary_follow(binary, pointer);
    size_t size = strlen(text) + 1;
    return found && swvi_binary_holds(binary, found, size) && memcmp(found, text, size) == 0;
}

struct types {
    const struct swvi_binary *binary;
    size_t header;
};

/* The size of a type's objects, less their items; 0 unless the type is there and has this name. */
static uint64_t size_of(struct types types, const char *symbol, const char *name)
{
    const char *type = swvi_binary_find(types.binary, symbol);
    return type && points_to_text(types.binary, type + types.header + TYPE_NAME, name)
               ? number_at(types.binary, type + types.header + TYPE_SIZE)
               : 0;
}

/* Sets an offset from the code type's members. One that is already set must agree with them. */
static bool learn_member(struct types types, const char *name, uint16_t *offset)
{
    const char *type = swvi_binary_find(types.binary, "PyCode_Type");
    const struct member *members =
        swvi_binary_follow(types.binary, type + types.header + TYPE_MEMBERS);
    for (size_t i = 0; members && i < MOST_MEMBERS; i++) {
        if (!swvi_binary_holds(types.binary, &members[i], sizeof *members))
            break;
        if (!points_to_text(types.binary, &members[i].name, name))
            continue;
        if (members[i].offset >= CODE_BYTES || (*offset && *offset != members[i].offset))
            break;
        *offset = (uint16_t)members[i].offset;
        return true;
    }
    return false;
}

static bool learn_code(struct types types, unsigned minor, struct python_layout *layout)
{
    __typeof__(layout->code) *code = &layout->code;
    return size_of(types, "PyCode_Type", "code") == code->size &&
           learn_member(types, "co_argcount", &code->counts) &&
           learn_member(types, "co_firstlineno", &code->first_line) &&
           learn_member(types, "co_filename", &code->file) &&
           learn_member(types, minor == 10 ? "co_name" : "co_qualname", &code->name) &&
           learn_member(types, "co_linetable", &code->lines) &&
           learn_member(types, "co_consts", &code->constants) &&
           learn_member(types, "co_names", &code->names);
}

static bool learn_containers(struct types types, struct python_layout *layout)
{
    uint64_t tuple = size_of(types, "PyTuple_Type", "tuple");
    layout->tuple_items = (uint16_t)tuple;
    return (tuple == types.header + 8 || tuple == types.header + 16) &&
           size_of(types, "PyBytes_Type", "bytes") == types.header + 17 &&
           size_of(types, "PyUnicode_Type", "str") == layout->string.compact + sizeof(uintptr_t);
}

static const char *take_fixed_layout(const struct swvi_binary *binary, struct python_build *build)
{
    const struct fixed *fixed = &fixed_layouts[build->minor - OLDEST_MINOR];
    build->layout = fixed->layout;
    build->layout.header = 16;
    uint64_t size = size_of((struct types){binary, 16}, "PyFrame_Type", "frame");
    return size == fixed->frame_object_size ? NULL : "its frames have an unknown layout";
}

/* Fills in what the table leaves out, from the fields that stand next to it. */
static void complete_table(struct python_build *build)
{
    struct python_layout *layout = &build->layout;
    layout->header += sizeof(uintptr_t); /* the table gave the offset of its last field */
    layout->thread.exceptions = layout->thread.id - 32;
    layout->frame.end = (layout->frame.owner | 7) + 1;
    layout->code.size = layout->code.bytecode;
    layout->code.version = layout->code.variables - 4;
    layout->code.executors = layout->code.lines + 16;
    layout->string.compact = layout->string.ascii + 16;
    layout->string.kind_bit = build->is_free_threaded && build->minor >= 14 ? 8 : 2;
}

static const char *read_table(const struct swvi_binary *binary, uint64_t version,
                              struct python_build *build)
{
    const char *table = swvi_binary_find(binary, "_PyRuntime");
    if (!swvi_binary_holds(binary, table, TABLE_BYTES) || memcmp(table, "xdebugpy", 8) != 0)
        return "it has no table of offsets";
    if (number_at(binary, table + 8) != version)
        return "its table of offsets is of another version";
    build->is_free_threaded = number_at(binary, table + 16);
    for (size_t i = 0; i < ARRAY_LENGTH(table_rows); i++) {
        size_t place = table_rows[i].places[build->minor - 13];
        uint64_t offset = place ? number_at(binary, table + place) : 0;
        if (offset > UINT16_MAX)
            return "its table of offsets has an unknown layout";
        *(uint16_t *)((char *)&build->layout + table_rows[i].field) = (uint16_t)offset;
    }
    complete_table(build);
    /* An object for a frame has four words of its own, or from 3.13 up to three more. */
    const struct python_layout *layout = &build->layout;
    uint64_t size = size_of((struct types){binary, layout->header}, "PyFrame_Type", "frame");
    return size - layout->header - layout->frame.end - 32 <= 24 &&
                   layout->frame.code != layout->frame.previous &&
                   layout->frame.previous < layout->frame.instruction &&
                   layout->frame.instruction < layout->frame.owner
               ? NULL
               : "its frames have an unknown layout";
}

const char *swvi_python_learn_layout(const struct swvi_binary *binary, uint64_t version,
                                     struct python_build *build)
{
    const char *reason =
        build->minor < 13 ? take_fixed_layout(binary, build) : read_table(binary, version, build);
    if (reason)
        return reason;
    struct types types = {binary, build->layout.header};
    if (!learn_code(types, build->minor, &build->layout))
        return "its code objects have an unknown layout";
    if (!learn_containers(types, &build->layout))
        return "its strings or tuples have an unknown layout";
    return NULL;
}
