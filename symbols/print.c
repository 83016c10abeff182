/* Source-level frames as text. */
#include <inttypes.h>
#include <string.h>

#include "base/printable.h"
#include "symbols/resolve.h"

/* Names come from scripts and files, so they must not start a line or drive a terminal. */
static void put_text(FILE *file, const char *text)
{
    for (const unsigned char *c = (const unsigned char *)text; *c;) {
        size_t length = swvi_printable_length(c);
        if (length)
            fwrite(c, 1, length, file);
        else
            fprintf(file, "\\x%02x", *c);
        c += length ? length : 1;
    }
}

/*
 * A function without a symbol is named by its start, as profiles need. A raw stack shows where its
 * pc is instead. Both are written, so that the frame can be found in either.
 */
static void put_pc_offset(FILE *file, const swv_source_frame *frame)
{
    put_text(file, basename(frame->module->path));
    fprintf(file, "+0x%" PRIxPTR " in function ", frame->pc - frame->module->bias);
}

static void put_name(FILE *file, const swv_source_frame *frame)
{
    bool has_symbol = frame->name && !(frame->flags & SWV_FRAME_NO_SYMBOL);
    if (frame->vm_name && has_symbol) {
        put_text(file, frame->name);
        fputs(" (", file);
        put_text(file, frame->vm_name);
        putc(')', file);
    } else if (frame->vm_name || frame->name) {
        if (!frame->vm_name && !has_symbol && frame->module &&
            frame->flags & (SWV_FRAME_PHYSICAL | SWV_FRAME_RESTORED))
            put_pc_offset(file, frame);
        put_text(file, frame->vm_name ? frame->vm_name : frame->name);
    } else {
        putc('?', file);
    }
}

static void put_marks(FILE *file, const swv_source_frame *frame)
{
    static const struct {
        uint32_t flag;
        const char *text;
    } marks[] = {{SWV_FRAME_INLINED, "inlined"},     {SWV_FRAME_RESTORED, "tail call"},
                 {SWV_FRAME_SIGNAL, "signal frame"}, {SWV_FRAME_APPROXIMATE, "approximate"},
                 {SWV_FRAME_UNPLACED, "unplaced"},   {SWV_FRAME_SCANNED, "scanned"}};
    if (frame->kind == SWV_KIND_JIT)
        fputs(" [jit]", file);
    for (size_t i = 0; i < sizeof marks / sizeof *marks; i++)
        if (frame->flags & marks[i].flag)
            fprintf(file, " [%s]", marks[i].text);
    if (frame->trust == SWV_TRUST_CALL_SITE || frame->trust == SWV_TRUST_FRAME_POINTER ||
        frame->trust == SWV_TRUST_DERIVED)
        fprintf(file, " [%s]", swv_trust_name(frame->trust));
}

void swvi_source_frame_print(FILE *file, const swv_source_frame *frame)
{
    if (frame->pc && frame->kind != SWV_KIND_INTERPRETED)
        fprintf(file, "0x%012" PRIxPTR " ", frame->pc);
    else
        fprintf(file, "%15s", "");
    put_name(file, frame);
    int32_t line = frame->line ? frame->line : frame->first_line;
    if (frame->source) {
        fputs(line == frame->line ? " at " : " defined at ", file);
        put_text(file, frame->source);
        if (line)
            fprintf(file, ":%" PRId32, line);
        if (frame->line && frame->line_end > line)
            fprintf(file, "-%" PRId32, frame->line_end);
    } else if (frame->module && (frame->vm_name || !(frame->flags & SWV_FRAME_NO_SYMBOL))) {
        fputs(" in ", file);
        put_text(file, basename(frame->module->path));
    }
    put_marks(file, frame);
    putc('\n', file);
}

void swvi_source_stack_print(FILE *file, const struct swvi_source_stack *stack, int end)
{
    for (size_t i = 0; i < stack->count; i++) {
        fprintf(file, "#%-3zu ", i);
        swvi_source_frame_print(file, &stack->frames[i]);
    }
    if (end != SWV_END_ROOT && end != SWV_END_NONE)
        fprintf(file, "[truncated: %s]\n", swv_end_name(end));
}
