/*
 * All of these structs are part of Python's C interface, so their fields lie alike in every
 * version. Only an object's header differs, in the free-threaded build, so a module and a type are
 * read from their name onward.
 */
#include "hosts/python/tables.h"

#include <errno.h>

#include "base/array.h"
#include "base/util.h"

/* The fields of each struct, by the word. */
enum {
    METHOD_NAME,
    METHOD_FUNCTION,
    METHOD_FLAGS,
    METHOD_DOC,
    METHOD_WORDS
};
enum {
    GETSET_NAME,
    GETSET_GET,
    GETSET_SET,
    GETSET_WORDS = 5
};
enum {
    MODULE_NAME,
    MODULE_DOC,
    MODULE_SIZE,
    MODULE_METHODS,
    MODULE_WORDS = 8
};
enum {
    SPEC_NAME,
    SPEC_SIZES,
    SPEC_FLAGS,
    SPEC_SLOTS,
    SPEC_WORDS
};
enum {
    TYPE_NAME,
    TYPE_BASIC_SIZE,
    TYPE_ITEM_SIZE,
    TYPE_AS_NUMBER = 9,
    TYPE_AS_SEQUENCE,
    TYPE_AS_MAPPING,
    TYPE_FLAGS = 18,
    TYPE_METHODS = 26,
    TYPE_GETSET = 28,
    TYPE_VECTORCALL = 47,
    TYPE_WORDS
};

/* The words that come before the name in a module and in a type, in the smaller header. */
#define HEADER_WORDS 5

/* No object is this large, and no pointer this small. */
#define MAX_OBJECT_SIZE 0x100000
#define MIN_POINTER 0x200

/* The numbers of a spec's slots. */
enum {
    SLOT_METHODS = 64,
    SLOT_GETSET = 73,
    MAX_SLOT = 127
};

/* A special method, by its place in a static type and its number in a spec. */
static const struct slot {
    uint8_t table; /* the type's field that points to the slot's table, or 0 for the type itself */
    uint8_t word, number;
    const char *name; /* "" if one function serves several methods */
} slots[] = {
    {0, 8, 66, "__repr__"},
    {0, 12, 59, "__hash__"},
    {0, 13, 50, "__call__"},
    {0, 14, 70, "__str__"},
    {0, 22, 67, ""},
    {0, 24, 62, "__iter__"},
    {0, 25, 63, "__next__"},
    {0, 34, 60, "__init__"},
    {0, 36, 65, "__new__"},
    {TYPE_AS_NUMBER, 0, 7, "__add__"},
    {TYPE_AS_NUMBER, 1, 36, "__sub__"},
    {TYPE_AS_NUMBER, 2, 29, "__mul__"},
    {TYPE_AS_NUMBER, 3, 34, "__mod__"},
    {TYPE_AS_NUMBER, 4, 10, "__divmod__"},
    {TYPE_AS_NUMBER, 5, 33, "__pow__"},
    {TYPE_AS_NUMBER, 6, 30, "__neg__"},
    {TYPE_AS_NUMBER, 7, 32, "__pos__"},
    {TYPE_AS_NUMBER, 8, 6, "__abs__"},
    {TYPE_AS_NUMBER, 9, 9, "__bool__"},
    {TYPE_AS_NUMBER, 10, 27, "__invert__"},
    {TYPE_AS_NUMBER, 11, 28, "__lshift__"},
    {TYPE_AS_NUMBER, 12, 35, "__rshift__"},
    {TYPE_AS_NUMBER, 13, 8, "__and__"},
    {TYPE_AS_NUMBER, 14, 38, "__xor__"},
    {TYPE_AS_NUMBER, 15, 31, "__or__"},
    {TYPE_AS_NUMBER, 16, 26, "__int__"},
    {TYPE_AS_NUMBER, 18, 11, "__float__"},
    {TYPE_AS_NUMBER, 19, 14, "__iadd__"},
    {TYPE_AS_NUMBER, 20, 23, "__isub__"},
    {TYPE_AS_NUMBER, 21, 18, "__imul__"},
    {TYPE_AS_NUMBER, 22, 21, "__imod__"},
    {TYPE_AS_NUMBER, 23, 20, "__ipow__"},
    {TYPE_AS_NUMBER, 24, 17, "__ilshift__"},
    {TYPE_AS_NUMBER, 25, 22, "__irshift__"},
    {TYPE_AS_NUMBER, 26, 15, "__iand__"},
    {TYPE_AS_NUMBER, 27, 25, "__ixor__"},
    {TYPE_AS_NUMBER, 28, 19, "__ior__"},
    {TYPE_AS_NUMBER, 29, 12, "__floordiv__"},
    {TYPE_AS_NUMBER, 30, 37, "__truediv__"},
    {TYPE_AS_NUMBER, 31, 16, "__ifloordiv__"},
    {TYPE_AS_NUMBER, 32, 24, "__itruediv__"},
    {TYPE_AS_NUMBER, 33, 13, "__index__"},
    {TYPE_AS_NUMBER, 34, 75, "__matmul__"},
    {TYPE_AS_NUMBER, 35, 76, "__imatmul__"},
    {TYPE_AS_SEQUENCE, 0, 45, "__len__"},
    {TYPE_AS_SEQUENCE, 1, 40, "__add__"},
    {TYPE_AS_SEQUENCE, 2, 46, "__mul__"},
    {TYPE_AS_SEQUENCE, 3, 44, "__getitem__"},
    {TYPE_AS_SEQUENCE, 5, 39, ""},
    {TYPE_AS_SEQUENCE, 7, 41, "__contains__"},
    {TYPE_AS_SEQUENCE, 8, 42, "__iadd__"},
    {TYPE_AS_SEQUENCE, 9, 43, "__imul__"},
    {TYPE_AS_MAPPING, 0, 4, "__len__"},
    {TYPE_AS_MAPPING, 1, 5, "__getitem__"},
    {TYPE_AS_MAPPING, 2, 3, ""},
};

struct scan {
    const struct swvi_file_data *data;
    struct python_names *entries;
    bool *owned; /* by the word: a method that some module or type lists begins there */
    int error;
};

static void add(struct scan *scan, uint64_t function, const char *owner, const char *member)
{
    struct python_names *entries = scan->entries;
    if (!scan->data->is_function(scan->data, function))
        return;
    if (!swvi_array_reserve(&entries->items, &entries->capacity, entries->count + 1,
                            sizeof *entries->items)) {
        scan->error = -ENOMEM;
        return;
    }
    struct python_name *entry = &entries->items[entries->count++];
    entry->function = function;
    memcpy(entry->owner, owner, strlen(owner) + 1);
    memcpy(entry->member, member, strlen(member) + 1);
}

/* A type's name may hold dots, spaces and hyphens, as in "method-wrapper". */
static bool read_name(const struct scan *scan, uint64_t address, char name[TABLE_NAME_BYTES])
{
    if (address < MIN_POINTER ||
        !scan->data->read_text(scan->data, address, name, TABLE_NAME_BYTES))
        return false;
    for (const unsigned char *c = (const unsigned char *)name; *c; c++)
        if (*c < 0x80 && !strchr("_. -", *c) && (*c < '0' || *c > '9') &&
            ((*c | 0x20) < 'a' || (*c | 0x20) > 'z'))
            return false;
    return name[0];
}

static bool is_function_or_none(const struct scan *scan, uint64_t word)
{
    return !word || word == SWVI_IMPORTED || scan->data->is_function(scan->data, word);
}

static bool is_table_or_none(const struct scan *scan, uint64_t word)
{
    return !word ||
           word >= scan->data->start; /* one that is all zero lies beyond the file's data */
}

static bool is_calling_convention(uint64_t flags)
{
    enum {
        VARARGS = 1,
        KEYWORDS = 2,
        NOARGS = 4,
        ONE = 8,
        CLASS_STATIC_OR_COEXIST = 0x70,
        FASTCALL = 0x80,
        METHOD = 0x200
    };
    flags &= ~(uint64_t)CLASS_STATIC_OR_COEXIST;
    return flags == NOARGS || flags == ONE || (flags & ~(uint64_t)KEYWORDS) == VARARGS ||
           (flags & ~(uint64_t)(KEYWORDS | METHOD)) == FASTCALL;
}

static bool read_method(const struct scan *scan, const uint64_t *method,
                        char name[TABLE_NAME_BYTES])
{
    return is_calling_convention(method[METHOD_FLAGS]) && method[METHOD_FUNCTION] &&
           (!method[METHOD_DOC] || method[METHOD_DOC] >= MIN_POINTER) &&
           is_function_or_none(scan, method[METHOD_FUNCTION]) &&
           read_name(scan, method[METHOD_NAME], name);
}

static void add_methods(struct scan *scan, uint64_t address, const char *owner)
{
    char name[TABLE_NAME_BYTES];
    for (const uint64_t *method;
         (method = swvi_file_words(scan->data, address, METHOD_WORDS)) && method[METHOD_NAME];
         address += METHOD_WORDS * sizeof *method) {
        if (!read_method(scan, method, name))
            return;
        scan->owned[method - scan->data->words] = true;
        add(scan, method[METHOD_FUNCTION], owner, name);
    }
}

static void add_properties(struct scan *scan, uint64_t address, const char *owner)
{
    char name[TABLE_NAME_BYTES];
    for (const uint64_t *property;
         (property = swvi_file_words(scan->data, address, GETSET_WORDS)) &&
         read_name(scan, property[GETSET_NAME], name);
         address += GETSET_WORDS * sizeof *property) {
        add(scan, property[GETSET_GET], owner, name);
        add(scan, property[GETSET_SET], owner, name);
    }
}

/* As __qualname__ has it, with no module. */
static const char *short_name(const char *type)
{
    const char *dot = strrchr(type, '.');
    return dot ? dot + 1 : type;
}

/* Objects of these types stand for other code, so calling or resuming one is plumbing. */
static bool only_passes_calls_on(const char *type, const char *slot)
{
    static const char *const types[] = {"type",
                                        "function",
                                        "method",
                                        "builtin_function_or_method",
                                        "generator",
                                        "coroutine",
                                        "coroutine_wrapper",
                                        "wrapper_descriptor",
                                        "method-wrapper",
                                        "cython_function_or_method"};
    if (strcmp(slot, "__call__") != 0 && strcmp(slot, "__next__") != 0)
        return false;
    for (size_t i = 0; i < ARRAY_LENGTH(types); i++)
        if (strcmp(type, types[i]) == 0)
            return true;
    return false;
}

static void add_slot(struct scan *scan, uint64_t function, const char *type, const char *slot)
{
    add(scan, function, type, only_passes_calls_on(type, slot) ? "" : slot);
}

/* A definition's header is all zero but for a count of references. */
static void try_module(struct scan *scan, const uint64_t *module)
{
    char name[TABLE_NAME_BYTES];
    if (module[-1] || module[-2] || module[-3] || module[-4] ||
        module[MODULE_SIZE] + 1 > MAX_OBJECT_SIZE)
        return;
    const uint64_t *first = swvi_file_words(scan->data, module[MODULE_METHODS], METHOD_WORDS);
    if (first && read_method(scan, first, name) && read_name(scan, module[MODULE_NAME], name))
        add_methods(scan, module[MODULE_METHODS], strcmp(name, "builtins") == 0 ? "" : name);
}

static bool looks_like_type(const struct scan *scan, const uint64_t *type)
{
    static const uint8_t functions[] = {3,  5,  6,  8,  12, 13, 14, 15, 16, 20, 21,
                                        22, 24, 25, 31, 32, 34, 35, 36, 37, 38};
    static const uint8_t tables[] = {TYPE_AS_NUMBER, TYPE_AS_SEQUENCE, TYPE_AS_MAPPING,
                                     TYPE_METHODS, TYPE_GETSET};
    /* These are filled in as the type is made ready: its dict, its bases, its subclasses. */
    static const uint8_t empty[] = {40, 41, 42, 43};
    if (type[-1] || !(type[-3] | type[-4]) || type[TYPE_BASIC_SIZE] > MAX_OBJECT_SIZE ||
        type[TYPE_ITEM_SIZE] >= MIN_POINTER || type[TYPE_FLAGS] > UINT32_MAX)
        return false;
    for (size_t i = 0; i < sizeof empty; i++)
        if (type[empty[i]])
            return false;
    for (size_t i = 0; i < sizeof tables; i++)
        if (!is_table_or_none(scan, type[tables[i]]))
            return false;
    for (size_t i = 0; i < sizeof functions; i++)
        if (!is_function_or_none(scan, type[functions[i]]))
            return false;
    return true;
}

static void try_type(struct scan *scan, const uint64_t *type)
{
    char full_name[TABLE_NAME_BYTES];
    if (!looks_like_type(scan, type) || !read_name(scan, type[TYPE_NAME], full_name))
        return;
    const char *name = short_name(full_name);
    add_methods(scan, type[TYPE_METHODS], name);
    add_properties(scan, type[TYPE_GETSET], name);
    /* This is a call of the type itself, as in list(x). */
    add(scan, type[TYPE_VECTORCALL], "", name);
    for (const struct slot *slot = slots; slot < slots + ARRAY_LENGTH(slots); slot++) {
        const uint64_t *table =
            slot->table ? swvi_file_words(scan->data, type[slot->table], slot->word + 1U) : type;
        if (table)
            add_slot(scan, table[slot->word], name, slot->name);
    }
}

/* How many slots the array has, or 0 if it is no such array. Each is a number and a pointer. */
static size_t count_slots(const struct scan *scan, uint64_t address)
{
    for (size_t count = 0; count < MAX_SLOT; count++) {
        const uint64_t *slot = swvi_file_words(scan->data, address + 2 * sizeof *slot * count, 2);
        if (!slot || slot[0] > MAX_SLOT || (slot[1] && slot[1] < MIN_POINTER))
            break;
        if (!slot[0])
            return slot[1] ? 0 : count;
    }
    return 0;
}

static void try_spec(struct scan *scan, const uint64_t *spec)
{
    char full_name[TABLE_NAME_BYTES];
    /* A negative size extends the base's. */
    if ((uint32_t)spec[SPEC_SIZES] + MAX_OBJECT_SIZE > 2 * MAX_OBJECT_SIZE ||
        spec[SPEC_SIZES] >> 32 >= MIN_POINTER || spec[SPEC_FLAGS] > UINT32_MAX)
        return;
    size_t count = count_slots(scan, spec[SPEC_SLOTS]);
    if (!count || !read_name(scan, spec[SPEC_NAME], full_name))
        return;
    const char *name = short_name(full_name);
    for (const uint64_t *given = swvi_file_words(scan->data, spec[SPEC_SLOTS], 2 * count); count--;
         given += 2) {
        if (given[0] == SLOT_METHODS)
            add_methods(scan, given[1], name);
        if (given[0] == SLOT_GETSET)
            add_properties(scan, given[1], name);
        for (const struct slot *slot = slots; slot < slots + ARRAY_LENGTH(slots); slot++)
            if (given[0] == slot->number)
                add_slot(scan, given[1], name, slot->name);
    }
}

static void add_owned(struct scan *scan)
{
    const uint64_t *words = scan->data->words;
    for (size_t at = 0, count = scan->data->count; at < count; at++) {
        if (words[at] < MIN_POINTER || words[at] > UINT32_MAX)
            continue;
        if (at >= HEADER_WORDS && count - at >= MODULE_WORDS)
            try_module(scan, words + at);
        if (at >= HEADER_WORDS && count - at >= TYPE_WORDS)
            try_type(scan, words + at);
        if (count - at >= SPEC_WORDS)
            try_spec(scan, words + at);
    }
}

/* Cython gives each function a definition of its own, and other code joins tables as it runs. */
static void add_strays(struct scan *scan)
{
    char name[TABLE_NAME_BYTES];
    const uint64_t *words = scan->data->words;
    for (size_t at = 0; at + METHOD_WORDS <= scan->data->count; at++)
        if (!scan->owned[at] && read_method(scan, words + at, name))
            add(scan, words[at + METHOD_FUNCTION], "", name);
}

int swvi_python_read_tables(const struct swvi_file_data *data, struct python_names *entries)
{
    struct scan scan = {data, entries, calloc(data->count + 1, sizeof *scan.owned), 0};
    if (!scan.owned)
        return -ENOMEM;
    add_owned(&scan);
    add_strays(&scan);
    free(scan.owned);
    return scan.error;
}
