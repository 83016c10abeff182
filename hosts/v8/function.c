#include "hosts/v8/function.h"

#include <errno.h>
#include <string.h>

#include "base/digest.h"
#include "hosts/v8/evidence.h"
#include "hosts/v8/lines.h"
#include "hosts/v8/text.h"

/* What Error.stack calls a function or a script that has no name. */
#define ANONYMOUS "<anonymous>"

#define LITERAL_ID 4 /* from the flags of a SharedFunctionInfo */
#define FUNCTION_KIND_MASK 31
#define METHOD_KINDS (0xfU << 7 | 0xfU << 14 | 0xfU << 20) /* accessors; async; the rest */
#define FIRST_INITIALISER_KIND 24

#define INTERPRETER_DATA_BYTECODE 8

/* Of a ScopeInfo. With this many locals, a table of their names takes the place of the list. */
#define MOST_LISTED_LOCALS 75
#define SCOPE_HAS_SAVED_CLASS_VARIABLE (1U << 10)
#define SCOPE_HAS_FUNCTION_NAME (3U << 12)
#define SCOPE_HAS_INFERRED_NAME (1U << 14)

/* What a compiled function's ScopeInfo holds. The names are words, which may be no strings. */
struct scope {
    uintptr_t name, inferred_name;
    const char *initialiser; /* the name to show instead, if it sets the fields of a class */
    int32_t start, end;      /* in the script's text */
};

static uintptr_t scope_word(const struct v8_heap *heap, uintptr_t info, size_t index)
{
    return v8_word(heap, info + (index + 1) * sizeof(uintptr_t));
}

static bool read_scope(const struct v8_heap *heap, uintptr_t info, struct scope *scope)
{
    const struct v8_offsets *at = &heap->build->at;
    uintptr_t first = scope_word(heap, info, 0), count = scope_word(heap, info, 2);
    if (!v8_is_smi(count))
        return false;
    /* The flags stopped being a Smi when the positions moved to the front. */
    uint32_t flags = at->scope_positions ? (uint32_t)first : (uint32_t)v8_smi(first);
    size_t locals = (uint32_t)v8_smi(count);
    size_t index = at->scope_variables + (locals < MOST_LISTED_LOCALS ? locals : 1) + locals;
    *scope = (struct scope){0};
    index += !!(flags & SCOPE_HAS_SAVED_CLASS_VARIABLE);
    if (flags & SCOPE_HAS_FUNCTION_NAME) {
        scope->name = scope_word(heap, info, index);
        index += 2;
    }
    if (flags & SCOPE_HAS_INFERRED_NAME)
        scope->inferred_name = scope_word(heap, info, index++);
    if (at->scope_positions)
        index = at->scope_positions;
    uintptr_t start = scope_word(heap, info, index), end = scope_word(heap, info, index + 1);
    scope->start = v8_smi(start);
    scope->end = v8_smi(end);
    return v8_is_smi(start) && v8_is_smi(end);
}

/* A name that is missing is a Smi, or an object that is no string. */
static int write_if_string(const struct v8_heap *heap, uintptr_t word, char *to, size_t size)
{
    struct v8_object object = swvi_v8_object(heap, word);
    *to = '\0';
    if (object.type < V8_FIRST_NON_STRING)
        return swvi_v8_text(heap, word, to, size);
    return object.address || v8_is_smi(word) ? 0 : -1;
}

static int write_name(const struct v8_heap *heap, const struct scope *scope, char *to, size_t size)
{
    int length = write_if_string(heap, scope->name, to, size);
    return length ? length : write_if_string(heap, scope->inferred_name, to, size);
}

int swvi_v8_function_name(const struct v8_heap *heap, uintptr_t shared, char *to, size_t size)
{
    struct scope scope = {.name = v8_word(heap, shared + heap->build->at.shared_name)};
    uintptr_t info = v8_as(heap, scope.name, heap->build->types.scope_info);
    return !info || read_scope(heap, info, &scope) ? write_name(heap, &scope, to, size) : -1;
}

const char *swvi_v8_name_as_builtin(const struct v8_heap *heap, uintptr_t shared)
{
    uintptr_t number = v8_word(heap, shared + heap->build->at.shared_builtin);
    return v8_is_smi(number) && !swvi_v8_script_of(heap, shared)
               ? swvi_v8_builtin_name(&heap->build->machine, (unsigned)v8_smi(number))
               : NULL;
}

uintptr_t swvi_v8_script_of(const struct v8_heap *heap, uintptr_t shared)
{
    const struct v8_build *build = heap->build;
    struct v8_object object = swvi_v8_object(heap, v8_word(heap, shared + build->at.shared_script));
    if (object.type == build->types.debug_info && build->at.debug_info_script)
        return v8_field(heap, object.address, build->at.debug_info_script, build->types.script);
    return object.type == build->types.script ? object.address : 0;
}

uintptr_t swvi_v8_bytecode_in(const struct v8_heap *heap, uintptr_t word)
{
    const struct v8_build *build = heap->build;
    struct v8_object object = swvi_v8_object(heap, word);
    if (object.type == build->types.code)
        object = swvi_v8_object(heap, v8_word(heap, object.address + build->at.code_data));
    if (object.type == build->types.interpreter_data)
        object = swvi_v8_object(heap, v8_word(heap, object.address + INTERPRETER_DATA_BYTECODE));
    return object.type == build->types.bytecode ? object.address : 0;
}

uintptr_t swvi_v8_bytecode_of(const struct v8_heap *heap, uintptr_t shared)
{
    return swvi_v8_bytecode_in(heap, v8_word(heap, shared + heap->build->at.shared_data));
}

void swvi_v8_prove_function(const struct v8_heap *heap, uintptr_t shared, uintptr_t script)
{
    const struct v8_offsets *at = &heap->build->at;
    uint32_t literal_id;
    v8_read(heap, &literal_id, shared + at->shared_flags + LITERAL_ID, sizeof literal_id);
    v8_word(heap, shared + at->shared_data);
    uintptr_t holder = v8_word(heap, shared + at->shared_script) - 1;
    if (holder != script && at->debug_info_script)
        v8_word(heap, holder + at->debug_info_script);
    v8_word(heap, script + V8_SCRIPT_ID);
    /* Another isolate counts its scripts anew, but would not have its strings in the same place. */
    v8_word(heap, script + V8_SCRIPT_SOURCE);
}

static int hex_value(char digit)
{
    if (digit >= '0' && digit <= '9')
        return digit - '0';
    return (digit | 0x20) >= 'a' && (digit | 0x20) <= 'f' ? (digit | 0x20) - 'a' + 10 : -1;
}

/* An ES module is known by its URL. As a path, with no query, it is a file like any other. */
static void turn_url_into_path(char *text)
{
    static const char scheme[] = "file://";
    if (strncmp(text, "file:///", sizeof scheme) != 0)
        return;
    const char *from = text + sizeof scheme - 1;
    for (; *from && *from != '?' && *from != '#'; text++, from++) {
        *text = *from;
        int high = *from == '%' ? hex_value(from[1]) : -1, low = high < 0 ? -1 : hex_value(from[2]);
        if (low >= 0 && high + low) {
            *text = (char)(high << 4 | low);
            from += 2;
        }
    }
    *text = '\0';
}

/* The name in a sourceURL comment comes first, as in Error.stack. */
static const char *script_name(const struct v8_heap *heap, uintptr_t script, char *to, size_t size)
{
    int length =
        write_if_string(heap, v8_word(heap, script + heap->build->at.script_url), to, size);
    if (!length)
        length = write_if_string(heap, v8_word(heap, script + V8_SCRIPT_NAME), to, size);
    if (length <= 0)
        return length ? NULL : ANONYMOUS;
    turn_url_into_path(to);
    return to;
}

/*
 * The text tells apart the versions of a script, and the position tells twins on one line apart.
 * The id does so for the two functions that span a CommonJS module.
 */
static NOINLINE uint64_t digest_definition(const struct v8_heap *heap, uintptr_t script,
                                           const struct scope *scope, uint32_t literal_id)
{
    struct swvi_digest digest = {.walk = heap->walk, .read = swv_walk_read_wild};
    swvi_digest_number(&digest, (uint64_t)literal_id << 32 | (uint32_t)scope->start);
    uint32_t start = scope->start < 0 ? 0 : (uint32_t)scope->start;
    struct v8_run run;
    if (scope->end > (int32_t)start &&
        swvi_v8_run(heap, v8_word(heap, script + V8_SCRIPT_SOURCE), start, &run)) {
        size_t length = (uint32_t)scope->end - start;
        swvi_digest_memory(&digest, run.address,
                           (length < run.length ? length : run.length) * run.width);
    }
    return swvi_digest_result(&digest);
}

/* From V8 12 on, these bear the name of their class. Since 14.6 each has two kinds. */
static const char *name_as_initialiser(const struct v8_build *build, unsigned kind)
{
    if (kind < FIRST_INITIALISER_KIND)
        return NULL;
    return kind - FIRST_INITIALISER_KIND <= (build->version >= 1406)
               ? "<instance_members_initializer>"
               : "<static_initializer>";
}

/*
 * A large text that a minor collection keeps in place has no map until that is over, which it
 * cannot be while this thread is stopped. So a text that can be read now could be read just before.
 */
static bool is_text_hidden(const struct v8_heap *heap, uintptr_t script)
{
    uintptr_t source = v8_word(heap, script + V8_SCRIPT_SOURCE);
    struct v8_object object = swvi_v8_object(heap, source);
    struct v8_run run;
    return !object.address ||
           (object.type < V8_FIRST_NON_STRING && !swvi_v8_run(heap, source, 0, &run));
}

static bool read_definition(const struct v8_heap *heap, uintptr_t shared, uintptr_t script,
                            struct scope *scope, swv_vm_frame *frame)
{
    const struct v8_build *build = heap->build;
    uintptr_t info = v8_field(heap, shared, build->at.shared_name, build->types.scope_info);
    struct {
        uint32_t flags, literal_id;
    } numbers;
    if (!info || !read_scope(heap, info, scope) ||
        !v8_read(heap, &numbers, shared + build->at.shared_flags, sizeof numbers))
        return false;
    *frame = (swv_vm_frame){
        .size = sizeof *frame,
        .first_line = swvi_v8_line(heap, script, scope->start < 0 ? 0 : scope->start),
        .definition = digest_definition(heap, script, scope, numbers.literal_id)};
    scope->initialiser = name_as_initialiser(build, numbers.flags & FUNCTION_KIND_MASK);
    if (METHOD_KINDS >> (numbers.flags & FUNCTION_KIND_MASK) & 1) {
        frame->flags = SWV_FRAME_NAME_HINT;
        frame->evidence = v8_method_evidence((uint32_t)scope->start, (uint32_t)scope->end);
    }
    return frame->definition && !is_text_hidden(heap, script);
}

/* Out of line, since the texts take much of the stack. */
static NOINLINE int remember(const struct v8_heap *heap, uintptr_t shared, uintptr_t script,
                             const struct scope *scope, swv_vm_frame *frame)
{
    char name[SWV_MAX_NAME + 1], source[SWV_MAX_SOURCE + 1];
    int length = write_name(heap, scope, name, sizeof name);
    frame->name = scope->initialiser ? scope->initialiser : length ? name : ANONYMOUS;
    frame->source = script_name(heap, script, source, sizeof source);
    if (length < 0 || !frame->source)
        return -ENOENT;
    frame->name_length = strlen(frame->name);
    frame->source_length = strlen(frame->source);
    if (*frame->source == '/')
        frame->flags |= SWV_FRAME_SOURCE_FILE;
    /* Only now do the reads count, so that the memo holds the proof and no more. */
    if (swv_walk_recall(heap->walk, shared, 0, frame))
        return 0;
    swvi_v8_prove_function(heap, shared, script);
    swv_walk_remember(heap->walk, frame);
    if (!frame->name_length)
        return 0;
    frame->name = frame->source = NULL;
    return -ENOBUFS;
}

int swvi_v8_describe_function(const struct v8_heap *heap, uintptr_t shared, uintptr_t script,
                              swv_vm_frame *frame)
{
    if (swv_walk_recall(heap->walk, shared, 0, frame))
        return 0;
    swv_walk_recall(heap->walk, 0, 0, NULL);
    struct scope scope;
    return read_definition(heap, shared, script, &scope, frame)
               ? remember(heap, shared, script, &scope, frame)
               : -ENOENT;
}
