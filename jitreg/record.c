#include "jitreg/record.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include <stackweave/vm.h>

#include "base/utf8.h"
#include "base/util.h"
#include "cfi/write.h"
#include "jitreg/cut_text.h"

/* Offsets into code, and the lengths that we publish to other tools, are signed 32-bit numbers. */
#define MAX_LENGTH INT32_MAX

/* Hands out the parts of one block. With no base it only adds up their sizes. */
struct block {
    char *base;
    size_t used;
};

static int check_rows(const swv_code_desc *desc)
{
    for (size_t i = 0; i < desc->row_count; i++) {
        const swv_layout_row *row = &desc->rows[i];
        if (i && row->code_offset <= row[-1].code_offset)
            return -EILSEQ;
        if (row->code_offset >= desc->length)
            return -ERANGE;
        struct swvi_rule rule;
        int error = swvi_rule_from_row(row, &rule);
        if (error)
            return error;
    }
    return 0;
}

static int check_lines(const swv_code_desc *desc)
{
    for (size_t i = 0; i < desc->line_count; i++) {
        const swv_code_line *line = &desc->lines[i];
        if (i && line->code_offset <= line[-1].code_offset)
            return -EILSEQ;
        if (line->code_offset >= desc->length || line->inlined > desc->inlined_count)
            return -ERANGE;
        if (!swvi_is_zero(line->reserved, sizeof line->reserved))
            return -EOPNOTSUPP;
    }
    for (size_t i = 0; i < desc->inlined_count; i++) {
        if (desc->inlined[i].caller > i)
            return -ERANGE;
        if (!swvi_is_zero(desc->inlined[i].reserved, sizeof desc->inlined[i].reserved))
            return -EOPNOTSUPP;
    }
    return 0;
}

static int check(const swv_code_desc *desc)
{
    if (!desc->start || !desc->length || (uintptr_t)desc->start > UINTPTR_MAX - desc->length)
        return -EINVAL;
    if ((desc->row_count && !desc->rows) || (desc->line_count && !desc->lines) ||
        (desc->inlined_count && !desc->inlined) || !desc->eh_frame != !desc->eh_frame_size ||
        (desc->row_count && desc->eh_frame))
        return -EINVAL;
    if (desc->length > MAX_LENGTH || desc->eh_frame_size > MAX_LENGTH ||
        desc->inlined_count > MAX_LENGTH || desc->tier > UINT8_MAX)
        return -ERANGE;
    int error = check_rows(desc);
    return error ? error : check_lines(desc);
}

static struct swvi_section section_of(const swv_code_desc *desc)
{
    const void *address = desc->eh_frame_address ? desc->eh_frame_address : desc->eh_frame;
    return (struct swvi_section){
        .data = desc->eh_frame, .size = desc->eh_frame_size, .address = (uintptr_t)address};
}

/* Checks the FDEs that describe this code, and stores them if asked. Returns their number. */
static int read_fdes(const swv_code_desc *desc, struct swvi_fde *fdes)
{
    struct swvi_section section = section_of(desc);
    uintptr_t start = (uintptr_t)desc->start;
    struct swvi_fde fde;
    int count = 0, found;
    for (size_t offset = 0; (found = swvi_eh_next_fde(&section, &offset, &fde)) > 0;) {
        if (!fde.length || fde.start >= start + desc->length || fde.start + fde.length <= start)
            continue;
        struct swvi_rule rule;
        if (swvi_eh_rule(&section, &fde, fde.start + fde.length - 1, &rule))
            return -EBADMSG;
        if (fdes)
            fdes[count] = fde;
        count++;
    }
    return found < 0 || !count ? -EBADMSG : count;
}

static int compare_fdes(const void *a, const void *b)
{
    const struct swvi_fde *x = a, *y = b;
    return (x->start > y->start) - (x->start < y->start);
}

static void *take(struct block *block, const void *bytes, size_t size)
{
    char *part = block->base && size ? block->base + block->used : NULL;
    block->used += size;
    return part && bytes ? memcpy(part, bytes, size) : part;
}

static const char *take_text(struct block *block, const char *text, size_t limit)
{
    if (!text)
        return NULL;
    size_t length = strnlen(text, limit);
    if (length == limit)
        length = swvi_utf8_whole_length(text, length);
    char *copy = take(block, NULL, length + 1);
    if (copy) {
        memcpy(copy, text, length);
        copy[length] = '\0';
    }
    return copy;
}

static bool read_own(swv_walk *walk, void *to, uintptr_t from, size_t length)
{
    (void)walk;
    memcpy(to, (const void *)from, length);
    return true;
}

static uint64_t definition_of(uint64_t given, const char *name, const char *source)
{
    swv_vm_frame frame = {.name = name,
                          .name_length = name ? strnlen(name, SWVI_LONGEST_TEXT) : 0,
                          .source = source,
                          .source_length = source ? strnlen(source, SWVI_LONGEST_TEXT) : 0};
    return given ? given : swvi_digest_cut_texts((struct swvi_digest){.read = read_own}, &frame);
}

/* Parts come in order of falling alignment, so they need no padding. */
static void lay_out(struct block *block, const swv_code_desc *desc, size_t fde_count,
                    swv_code *code)
{
    struct swvi_code_eh *eh =
        take(block, NULL, fde_count ? sizeof *eh + fde_count * sizeof *eh->fdes : 0);
    swv_code_inline *inlined = take(block, desc->inlined, desc->inlined_count * sizeof *inlined);
    code->rows = take(block, desc->rows, desc->row_count * sizeof *desc->rows);
    code->lines = take(block, desc->lines, desc->line_count * sizeof *desc->lines);
    const uint8_t *section = take(block, desc->eh_frame, desc->eh_frame_size);
    code->name = take_text(block, desc->name, SWV_MAX_NAME);
    code->source = take_text(block, desc->source, SWV_MAX_SOURCE);
    for (size_t i = 0; i < desc->inlined_count; i++) {
        const char *name = take_text(block, desc->inlined[i].name, SWV_MAX_NAME);
        const char *source = take_text(block, desc->inlined[i].source, SWV_MAX_SOURCE);
        if (inlined) {
            inlined[i].definition = definition_of(inlined[i].definition, inlined[i].name,
                                                  source ? inlined[i].source : desc->source);
            inlined[i].name = name;
            inlined[i].source = source ? source : code->source;
        }
    }
    if (eh) {
        eh->section = section_of(desc);
        eh->section.data = section;
        eh->count = fde_count;
        read_fdes(desc, eh->fdes);
        qsort(eh->fdes, fde_count, sizeof *eh->fdes, compare_fdes);
    }
    code->eh = eh;
    code->inlined = inlined;
}

static int make_block(const swv_code_desc *desc, size_t fde_count, swv_code **out)
{
    swv_code header = {
        .range = {.start = (uintptr_t)desc->start, .end = (uintptr_t)desc->start + desc->length},
        .layout = desc->layout,
        .user = desc->user,
        .row_count = (uint32_t)desc->row_count,
        .line_count = (uint32_t)desc->line_count,
        .definition = definition_of(desc->definition, desc->name, desc->source),
        .first_line = desc->first_line,
        .tier = (uint8_t)desc->tier};
    struct block block = {NULL, sizeof header};
    lay_out(&block, desc, fde_count, &header);
    swv_code *code = malloc(block.used);
    if (!code)
        return -ENOMEM;
    block = (struct block){(char *)code, sizeof header};
    lay_out(&block, desc, fde_count, &header);
    *code = header;
    *out = code;
    return 0;
}

/* Whether the FDEs, each with a copy of its CIE, would take less than half of the section. */
static bool are_small_part(const swv_code_desc *desc, const struct swvi_fde *fdes, size_t count)
{
    enum {
        HEADING_BYTES = 64
    };
    size_t size = 0;
    for (const struct swvi_fde *fde = fdes; fde < fdes + count; fde++)
        size += HEADING_BYTES + fde->cie_program_end - fde->cie_program + fde->program_end -
                fde->program;
    return size < desc->eh_frame_size / 2;
}

static void write_fdes(struct swvi_byte_sink *out, const swv_code_desc *desc,
                       const struct swvi_fde *fdes, size_t count)
{
    struct swvi_section section = section_of(desc);
    for (size_t i = 0; i < count; i++)
        swvi_eh_write_copy(out, &section, &fdes[i]);
}

/*
 * A compiler writes one section for many functions, and each may be registered with all of it. Such
 * a function keeps only its own records, or memory would grow with the square of their number.
 */
static int make_with_fdes(const swv_code_desc *desc, struct swvi_fde *fdes, size_t count,
                          swv_code **out)
{
    read_fdes(desc, fdes);
    if (!are_small_part(desc, fdes, count))
        return make_block(desc, count, out);
    struct swvi_byte_sink own = {0};
    write_fdes(&own, desc, fdes, count);
    own = (struct swvi_byte_sink){.data = malloc(own.size)};
    if (!own.data)
        return -ENOMEM;
    write_fdes(&own, desc, fdes, count);
    swv_code_desc smaller = *desc;
    smaller.eh_frame = own.data;
    smaller.eh_frame_size = own.size;
    smaller.eh_frame_address = NULL;
    int error = read_fdes(&smaller, NULL) == (int)count ? make_block(&smaller, count, out)
                                                        : make_block(desc, count, out);
    free(own.data);
    return error;
}

int swvi_record_make(const swv_code_desc *desc, swv_code **out)
{
    int error = check(desc);
    if (error)
        return error;
    int fde_count = desc->eh_frame ? read_fdes(desc, NULL) : 0;
    if (fde_count <= 0)
        return fde_count ? fde_count : make_block(desc, 0, out);
    struct swvi_fde *fdes = calloc((size_t)fde_count, sizeof *fdes);
    error = fdes ? make_with_fdes(desc, fdes, (size_t)fde_count, out) : -ENOMEM;
    free(fdes);
    return error;
}
