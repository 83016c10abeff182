#include "weave/print.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/arch.h"

#define PC_DIGITS 12

static void add_address(struct swvi_line *line, const swv_frame *frame)
{
    if (frame->module) {
        const char *slash = strrchr(frame->module->path, '/');
        swvi_line_add(line, slash ? slash + 1 : frame->module->path);
        swvi_line_add(line, "+");
    }
    swvi_line_hex(line, frame->pc - (frame->module ? frame->module->bias : 0), 1);
}

static void add_function(struct swvi_line *line, const swv_frame *frame)
{
    swvi_line_add(line, frame->name ? frame->name : "?");
    if (!frame->source)
        return;
    swvi_line_add(line, " at ");
    swvi_line_add(line, frame->source);
    if (frame->line > 0) {
        swvi_line_add(line, ":");
        swvi_line_decimal(line, (uint64_t)frame->line);
    }
    if (frame->line > 0 && frame->line_end > frame->line) {
        swvi_line_add(line, "-");
        swvi_line_decimal(line, (uint64_t)frame->line_end);
    }
}

static void add_mark(struct swvi_line *line, bool applies, const char *mark)
{
    if (!applies)
        return;
    swvi_line_add(line, " [");
    swvi_line_add(line, mark);
    swvi_line_add(line, "]");
}

static void add_marks(struct swvi_line *line, const swv_frame *frame)
{
    add_mark(line, frame->kind == SWV_KIND_JIT, "jit");
    add_mark(line, frame->flags & SWV_FRAME_INLINED, "inlined");
    add_mark(line, frame->flags & SWV_FRAME_APPROXIMATE, "approximate");
    add_mark(line, frame->flags & SWV_FRAME_TAIL_CALLED, "tail called");
    add_mark(line, frame->flags & SWV_FRAME_SIGNAL, "signal");
    add_mark(line, frame->flags & SWV_FRAME_UNPLACED, "unplaced");
    add_mark(line, frame->flags & SWV_FRAME_SCANNED, "scanned");
    add_mark(line,
             frame->trust == SWV_TRUST_CALL_SITE || frame->trust == SWV_TRUST_FRAME_POINTER ||
                 frame->trust == SWV_TRUST_DERIVED,
             swv_trust_name(frame->trust));
}

void swvi_line_frame(struct swvi_line *line, const swv_frame *frame, bool with_pc)
{
    bool physical = frame->flags & SWV_FRAME_PHYSICAL;
    if (with_pc) {
        size_t next_column = line->length + strlen("0x") + PC_DIGITS + 1;
        if (physical)
            swvi_line_hex(line, frame->pc, PC_DIGITS);
        swvi_line_pad(line, next_column);
    }
    /* Beside the pc, an address says more only if it is relative to a module. */
    if (physical && (with_pc ? frame->module != NULL : frame->kind == SWV_KIND_NATIVE)) {
        add_address(line, frame);
        if (frame->name || frame->source) {
            swvi_line_add(line, " (");
            add_function(line, frame);
            swvi_line_add(line, ")");
        }
    } else {
        add_function(line, frame);
    }
    add_marks(line, frame);
}

void swvi_line_truncated(struct swvi_line *line, const swv_stack *stack)
{
    swvi_line_add(line, "[truncated: ");
    swvi_line_add(line, swv_end_name(stack->end));
    swvi_line_add(line, "]");
}

/* The buffer is on a handler's stack, so it is small, and is written out whenever it fills. */
struct printer {
    struct swvi_line line;
    int fd, error;
};

static void write_out(struct swvi_line *line)
{
    struct printer *out = (struct printer *)line;
    for (size_t done = 0; done < line->length && !out->error;) {
        long written = swvi_syscall(SYS_write, out->fd, (long)(line->text + done),
                                    (long)(line->length - done), 0, 0, 0);
        if (written > 0)
            done += (size_t)written;
        else if (written != -EINTR)
            out->error = written ? (int)written : -EIO;
    }
    line->length = 0;
}

static void print_note(struct swvi_line *line, bool applies, const char *note)
{
    if (!applies)
        return;
    swvi_line_add(line, note);
    swvi_line_end(line);
}

int swv_stack_print(const swv_stack *stack, int fd)
{
    if (!stack)
        return -EINVAL;
    char buffer[256];
    struct printer out = {{.text = buffer, .size = sizeof buffer, .flush = write_out}, .fd = fd};
    struct swvi_line *line = &out.line;
    uint64_t number = stack->skipped;
    print_note(line, stack->flags & SWV_STACK_VM_TRIMMED, SWVI_NOTE_VM_TRIMMED);
    for (const swv_frame *frame = NULL; !out.error && (frame = swv_stack_next(stack, frame));) {
        swvi_line_add(line, "#");
        swvi_line_decimal(line, number);
        swvi_line_add(line, number++ < 10 ? "  " : " ");
        swvi_line_frame(line, frame, false);
        swvi_line_end(line);
    }
    print_note(line, stack->flags & SWV_STACK_VM_LOST, SWVI_NOTE_VM_LOST);
    if (stack->end != SWV_END_ROOT) {
        swvi_line_truncated(line, stack);
        swvi_line_end(line);
    }
    write_out(line);
    return out.error;
}
