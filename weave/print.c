/* Printing a captured stack with nothing but write. */
#include <errno.h>
#include <string.h>
#include <sys/syscall.h>

#include <stackweave/capture.h>

#include "base/arch.h"
#include "base/printable.h"
#include "base/util.h"

struct printer {
    int fd, error;
    size_t length;
    char buffer[256];
};

static void flush(struct printer *out)
{
    for (size_t done = 0; done < out->length && !out->error;) {
        long written = swvi_syscall(SYS_write, out->fd, (long)(out->buffer + done),
                                    (long)(out->length - done), 0, 0, 0);
        if (written > 0)
            done += (size_t)written;
        else if (written != -EINTR)
            out->error = written ? (int)written : -EIO;
    }
    out->length = 0;
}

static void put_byte(struct printer *out, char byte)
{
    if (out->length == sizeof out->buffer)
        flush(out);
    out->buffer[out->length++] = byte;
}

static void put_number(struct printer *out, uint64_t value, unsigned base, unsigned width)
{
    char digits[20];
    unsigned count = 0;
    do
        digits[count++] = "0123456789abcdef"[value % base];
    while ((value /= base) || count < width);
    while (count)
        put_byte(out, digits[--count]);
}

/* Names come from scripts, and must not reach a terminal as commands. */
static void put(struct printer *out, const char *text)
{
    for (const uint8_t *at = (const uint8_t *)text; *at;) {
        size_t length = swvi_printable_length(at);
        if (!length) {
            put_byte(out, '\\');
            put_byte(out, 'x');
            put_number(out, *at++, 16, 2);
        }
        for (; length; length--)
            put_byte(out, (char)*at++);
    }
}

static void put_address(struct printer *out, const swv_frame *frame)
{
    uintptr_t address = frame->flags & SWV_FRAME_PHYSICAL ? frame->pc : frame->function_start;
    if (frame->module) {
        const char *slash = strrchr(frame->module->path, '/');
        put(out, slash ? slash + 1 : frame->module->path);
        put(out, "+");
        address -= frame->module->bias;
    }
    put(out, "0x");
    put_number(out, address, 16, 1);
}

static void put_function(struct printer *out, const swv_frame *frame)
{
    put(out, frame->name ? frame->name : "?");
    if (frame->source) {
        put(out, " at ");
        put(out, frame->source);
        if (frame->line > 0) {
            put(out, ":");
            put_number(out, (uint64_t)frame->line, 10, 1);
        }
    }
}

static void put_mark(struct printer *out, bool applies, const char *mark)
{
    if (!applies)
        return;
    put(out, " [");
    put(out, mark);
    put(out, "]");
}

static void put_frame(struct printer *out, const swv_frame *frame)
{
    if (frame->kind != SWV_KIND_NATIVE || !(frame->flags & SWV_FRAME_PHYSICAL)) {
        put_function(out, frame);
    } else {
        put_address(out, frame);
        if (frame->name) {
            put(out, " (");
            put(out, frame->name);
            put(out, ")");
        }
    }
    put_mark(out, frame->kind == SWV_KIND_JIT, "jit");
    put_mark(out, frame->flags & SWV_FRAME_INLINED, "inlined");
    put_mark(out, frame->flags & SWV_FRAME_APPROXIMATE, "approximate");
    put_mark(out, frame->flags & SWV_FRAME_TAIL_CALLED, "tail called");
    put_mark(out, frame->flags & SWV_FRAME_SIGNAL, "signal");
    put_mark(out, frame->flags & SWV_FRAME_UNPLACED, "unplaced");
    put_mark(out, frame->flags & SWV_FRAME_SCANNED, "scanned");
    put_mark(out, frame->trust == SWV_TRUST_CALL_SITE || frame->trust == SWV_TRUST_FRAME_POINTER,
             swv_trust_name(frame->trust));
}

static void put_note(struct printer *out, bool applies, const char *note, const char *detail)
{
    if (!applies)
        return;
    put(out, "[");
    put(out, note);
    put(out, detail);
    put(out, "]");
    put_byte(out, '\n');
}

int swv_stack_print(const swv_stack *stack, int fd)
{
    if (!stack)
        return -EINVAL;
    struct printer out = {.fd = fd};
    uint64_t number = stack->skipped;
    put_note(&out, stack->flags & SWV_STACK_VM_TRIMMED, "the VM was between frames", "");
    for (const swv_frame *frame = NULL; !out.error && (frame = swv_stack_next(stack, frame));) {
        put(&out, "#");
        put_number(&out, number, 10, 1);
        put(&out, number++ < 10 ? "  " : " ");
        put_frame(&out, frame);
        put_byte(&out, '\n');
    }
    put_note(&out, stack->flags & SWV_STACK_VM_LOST, "VM frames are missing", "");
    put_note(&out, stack->end != SWV_END_ROOT, "truncated: ", swv_end_name(stack->end));
    flush(&out);
    return out.error;
}
