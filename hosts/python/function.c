/*
 * A frame is described once for each instruction, and then recalled. A freed code object's
 * successor mostly has its address and even its pointers, so a memo's proof must reach into the
 * strings. Each byte of proof is fetched from memory in every sample, so the description is made
 * first, and then only what proves it is read again:
 *
 *   - the code object's sizes, first line and pointers;
 *   - of its name and its file, the hash if that has been worked out, or else the text;
 *   - co_version, or before 3.12 the table of lines as far as the instruction.
 *
 * co_version would not do alone, since each interpreter counts from 1, as does a restarted one.
 * That is also why code which has no file does not rely on it: much of that is "<module>" in
 * "<string>".
 */
#include "hosts/python/function.h"

#include <errno.h>

#include "hosts/python/identity.h"
#include "hosts/python/lines.h"
#include "hosts/python/text.h"

#define NO_HASH UINTPTR_MAX

/* Texts have room for one more character than is kept, so that the weaver knows that they are cut.
 */
struct texts {
    char name[SWV_MAX_NAME + 5];
    char source[SWV_MAX_SOURCE + 5];
};

static bool read_code(const struct reader *reader, uintptr_t address, intptr_t offset,
                      struct python_code *code)
{
    const struct python_layout *layout = reader->layout;
    code->address = address;
    if (!swv_walk_read_wild(reader->walk, code->head, address, layout->code.size) ||
        word_at(code->head, layout->header - sizeof address) !=
            variable_address(reader, &reader->build->code_type))
        return false;
    size_t size =
        reader->build->minor == 10
            ? read_wild_word(reader, word_at(code->head, layout->code.bytecode) + layout->header)
            : 2 * word_at(code->head, layout->header);
    return offset >= -2 && offset <= INT32_MAX && offset < (intptr_t)size;
}

static bool is_string(const struct reader *reader, uintptr_t object)
{
    size_t header = reader->layout->header;
    uintptr_t type = read_wild_word(reader, object + header - sizeof type);
    uint8_t family;
    return swv_walk_read_wild(reader->walk, &family, type + header + TYPE_FAMILY, 1) &&
           family & FAMILY_STR;
}

static bool copy_text(const struct reader *reader, uintptr_t object, bool is_path, char *to,
                      size_t size)
{
    struct python_string string;
    return is_string(reader, object) && swvi_python_read_string(reader, object, &string) &&
           swvi_python_copy_string(reader, &string, is_path, to, size);
}

/* Reads memory only to make it part of the memo's proof. */
static NOINLINE void prove(const struct reader *reader, uintptr_t address, size_t size)
{
    uint8_t piece[64];
    for (size_t done = 0; done < size; done += sizeof piece)
        swv_walk_read(reader->walk, piece, address + done,
                      size - done < sizeof piece ? size - done : sizeof piece);
}

/* The hash follows the length, and has 64 bits. */
static bool has_hash(const struct reader *reader, uintptr_t string)
{
    return read_word(reader, string + reader->layout->header + sizeof(size_t)) != NO_HASH;
}

static void prove_string(const struct reader *reader, uintptr_t object, bool by_hash)
{
    struct python_string string;
    if (by_hash)
        prove(reader, object + reader->layout->header, 2 * sizeof(size_t));
    else if (swvi_python_read_string(reader, object, &string))
        prove(reader, string.characters,
              string.length < UINT16_MAX ? string.length * string.width : UINT16_MAX);
}

/* Starts the memo's proof anew, with what the texts and the digest of the place were made of. */
static NOINLINE void prove_place(const struct reader *reader, const struct python_code *code,
                                 intptr_t offset)
{
    const struct python_layout *layout = reader->layout;
    uintptr_t name = word_at(code->head, layout->code.name);
    uintptr_t file = word_at(code->head, layout->code.file);
    bool name_has_hash = has_hash(reader, name), file_has_hash = has_hash(reader, file);
    swv_vm_frame unused = {.size = sizeof unused};
    swv_walk_recall(reader->walk, code->address, (uint64_t)offset, &unused);
    prove(reader, code->address + layout->header, sizeof(size_t));
    prove(reader, code->address + layout->code.counts,
          layout->code.first_line + sizeof(int32_t) - layout->code.counts);
    prove(reader, code->address + layout->code.file, sizeof file);
    prove(reader, code->address + layout->code.name, sizeof name);
    prove_string(reader, name, name_has_hash);
    prove_string(reader, file, file_has_hash);
}

static bool is_in_file(const char *source)
{
    return source[0] != '<' || strncmp(source, "<frozen ", 8) == 0;
}

/* A qualified name such as "outer.<locals>.<lambda>" ends as the plain one does. */
static bool is_anonymous(const char *name)
{
    size_t length = strlen(name);
    return !length || length >= SWV_MAX_NAME ||
           (name[length - 1] == '>' && strcmp(name, "<module>") != 0);
}

/* Sets the line, and completes the definition. */
static ALWAYS_INLINE bool describe_body(const struct reader *reader, const struct python_code *code,
                                        intptr_t offset, swv_vm_frame *shown)
{
    uintptr_t table = read_word(reader, code->address + reader->layout->code.lines);
    bool in_file = is_in_file(shown->source);
    shown->line = swvi_python_line_at(reader, table, shown->first_line, (int32_t)offset);
    if (!in_file || is_anonymous(shown->name))
        shown->definition = swvi_python_digest_body(reader, code, in_file, shown->definition);
    return shown->line >= 0 && shown->definition;
}

static NOINLINE bool describe_place(const struct reader *reader, const struct python_code *code,
                                    struct texts *texts, swv_vm_frame *shown)
{
    const struct python_layout *layout = reader->layout;
    if (!copy_text(reader, word_at(code->head, layout->code.name), false, texts->name,
                   sizeof texts->name) ||
        !copy_text(reader, word_at(code->head, layout->code.file), true, texts->source,
                   sizeof texts->source))
        return false;
    *shown = (swv_vm_frame){.size = sizeof *shown,
                            .name = texts->name,
                            .source = texts->source,
                            .first_line = int_at(code->head, layout->code.first_line),
                            .flags = texts->source[0] == '<' ? 0 : SWV_FRAME_SOURCE_FILE,
                            .kind = SWV_KIND_INTERPRETED,
                            .definition = swvi_python_digest_place(reader, code)};
    if (reader->build->minor == 10 && shown->flags) {
        shown->flags |= SWV_FRAME_NAME_HINT;
        shown->evidence = swvi_python_evidence(texts->name, strlen(texts->name));
    }
    return shown->definition;
}

static bool describe(const struct reader *reader, uintptr_t address, intptr_t offset,
                     struct texts *texts, swv_vm_frame *shown)
{
    struct python_code code;
    size_t version = reader->layout->code.version;
    if (!read_code(reader, address, offset, &code) || !describe_place(reader, &code, texts, shown))
        return false;
    bool by_version = version && int_at(code.head, version) && is_in_file(texts->source);
    if (by_version && !describe_body(reader, &code, offset, shown))
        return false;
    prove_place(reader, &code, offset);
    if (!by_version)
        return describe_body(reader, &code, offset, shown);
    prove(reader, address + version, sizeof(uint32_t));
    return true;
}

static void stop_noting(const struct reader *reader)
{
    swv_walk_recall(reader->walk, 0, 0, NULL);
}

static int emit(const struct reader *reader, swv_vm_frame *shown, int index, enum manner manner)
{
    if (UNLIKELY(manner != RUN_BY_LOOP)) {
        shown->kind = SWV_KIND_JIT;
        shown->flags |= manner == RUN_BY_TRACE ? SWV_FRAME_APPROXIMATE : 0;
    }
    return swv_walk_emit(reader->walk, index, shown);
}

static NOINLINE int emit_anew(const struct reader *reader, const struct python_frame *frame,
                              int index, enum manner manner, swv_vm_frame *shown)
{
    struct texts texts;
    stop_noting(reader);
    if (!describe(reader, frame->code, frame->offset, &texts, shown)) {
        stop_noting(reader);
        return -EFAULT;
    }
    swv_walk_remember(reader->walk, shown);
    return emit(reader, shown, index, manner);
}

int swvi_python_emit_frame(const struct reader *reader, const struct python_frame *frame, int index,
                           enum manner manner)
{
    swv_vm_frame shown;
    shown.size = sizeof shown;
    return LIKELY(swv_walk_recall(reader->walk, frame->code, (uint64_t)frame->offset, &shown))
               ? emit(reader, &shown, index, manner)
               : emit_anew(reader, frame, index, manner, &shown);
}
