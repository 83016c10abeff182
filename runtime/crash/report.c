#include "runtime/crash/report.h"

#include <string.h>

#include "base/copies.h"
#include "base/sparse.h"
#include "runtime/crash/surroundings.h"

/* Four times the most frames that a default stack of 8 MiB can hold. */
#define MAX_CAPTURE_FRAMES (1 << 21)

struct swvi_report *swvi_report_create(size_t wire_room)
{
    size_t size = sizeof(struct swvi_report) + wire_room;
    struct swvi_report *report = swvi_map_sparse(size, 0);
    if (report)
        report->size = size;
    return report;
}

static void collect_images(struct swvi_report *report, const swv_stack *stack)
{
    const struct swvi_directory *directory = swvi_directory;
    const struct swvi_jit_image_service *service =
        directory ? directory->tables[SWVI_SERVICE_JIT_IMAGES] : NULL;
    if (service && stack && swvi_report_may_use_command(report))
        service->collect(stack, &report->images);
}

static void release_images(struct swvi_report *report)
{
    while (report->images) {
        struct swvi_wired_image *image = report->images;
        report->images = image->next;
        SYSTEM(munmap, image, sizeof *image + image->size);
    }
}

void swvi_report_destroy(struct swvi_report *report)
{
    release_images(report);
    SYSTEM(munmap, report, report->size);
}

static void send_bytes(struct swvi_report *report, const void *bytes, size_t size)
{
    memcpy(report->wire + report->wire_size, bytes, size);
    report->wire_size += size;
}

static void send_record(struct swvi_report *report, enum swvi_wire_type type,
                        const swv_frame *frame, uint32_t index)
{
    struct swvi_wire_record record = {type, index};
    struct swvi_wire_frame fixed;
    struct swvi_piece pieces[WIRE_FRAME_PIECES];
    size_t size = sizeof record + swvi_wire_frame_write(frame, true, &fixed, pieces);
    report->wire_full |= size > report->size - sizeof *report - report->wire_size;
    if (report->wire_full)
        return;
    send_bytes(report, &record, sizeof record);
    for (int i = 0; i < WIRE_FRAME_PIECES; i++)
        send_bytes(report, pieces[i].bytes, pieces[i].size);
}

void swvi_report_forget_frames(struct swvi_report *report)
{
    release_images(report);
    report->wire_size = 0;
    report->wire_full = false;
    struct swvi_wire_header header = {WIRE_MAGIC, (uint64_t)SYSTEM(getpid)};
    send_bytes(report, &header, sizeof header);
    if (report->settings->flags & SWV_CRASH_VM_INTERNALS)
        send_record(report, WIRE_UNFOLD, &(swv_frame){0}, 0);
}

void swvi_report_begin(struct swvi_report *report, int fd)
{
    report->settings = swvi_crash.settings;
    report->output = (struct swvi_output){.fd = fd, .patience_ms = report->settings->timeout_ms};
    report->line = (struct swvi_line){.text = report->line_text, .size = sizeof report->line_text};
    report->quiet = report->is_holding = false;
    report->held_size = 0;
    swvi_report_forget_frames(report);
}

/* A filter that the host has added may kill it for starting the command, with the lines unseen. */
void swvi_report_hold_raw(struct swvi_report *report)
{
    report->is_holding = swvi_report_may_use_command(report) &&
                         swvi_output_is_terminal(&report->output) && !swvi_has_new_filter();
}

void swvi_report_release_raw(struct swvi_report *report)
{
    if (report->held_size)
        swvi_output_bytes(&report->output, report->held, report->held_size);
    report->held_size = 0;
    report->is_holding = false;
}

static void end_line(struct swvi_report *report)
{
    struct swvi_line *line = &report->line;
    if (!report->quiet && line->length >= sizeof report->held - report->held_size)
        swvi_report_release_raw(report);
    if (report->quiet) {
        line->length = 0;
    } else if (report->is_holding) {
        swvi_line_end(line);
        memcpy(report->held + report->held_size, line->text, line->length);
        report->held_size += line->length;
        line->length = 0;
    } else {
        swvi_output_line(&report->output, line);
    }
}

void swvi_report_note(struct swvi_report *report)
{
    send_record(report, WIRE_LINE, &(swv_frame){.name = report->line.text}, 0);
    end_line(report);
}

void swvi_report_add_thread(struct swvi_report *report, pid_t tid, const char *name)
{
    swvi_line_add(&report->line, "thread ");
    swvi_line_decimal(&report->line, (uint64_t)tid);
    swvi_line_add(&report->line, " \"");
    swvi_line_add(&report->line, name);
    swvi_line_add(&report->line, "\"");
}

static void release_deep_buffer(struct swvi_report *report)
{
    if (report->deep_buffer)
        SYSTEM(munmap, report->deep_buffer, report->deep_size);
    report->deep_buffer = NULL;
}

static bool is_cut(const swv_stack *stack)
{
    return stack && stack->end == SWV_END_DEPTH;
}

void swvi_report_capture(struct swvi_report *report, const void *context, uint32_t flags)
{
    swv_capture_options options = {.size = sizeof options, .flags = flags};
    report->captured = report->outer_end = NULL;
    swv_capture(context, &options, report->buffer, sizeof report->buffer, &report->captured);
    for (size_t frames = FIRST_CAPTURE_FRAMES * 8;
         is_cut(report->captured) && frames <= MAX_CAPTURE_FRAMES; frames *= 8) {
        void *buffer = swvi_map_sparse(SWV_CAPTURE_BYTES(frames), 0);
        if (!buffer)
            break;
        release_deep_buffer(report);
        report->deep_buffer = buffer;
        report->deep_size = SWV_CAPTURE_BYTES(frames);
        report->captured = NULL;
        swv_capture(context, &options, buffer, report->deep_size, &report->captured);
    }
    collect_images(report, report->captured);
    if (!is_cut(report->captured))
        return;
    options.flags = SWV_CAPTURE_NATIVE_ONLY | SWV_CAPTURE_OUTERMOST;
    swv_capture(context, &options, report->outer_buffer, sizeof report->outer_buffer,
                &report->outer_end);
    collect_images(report, report->outer_end);
}

static void print_frame(struct swvi_report *report, const swv_frame *frame, uint32_t index)
{
    struct swvi_line *line = &report->line;
    swvi_line_add(line, "  #");
    swvi_line_decimal(line, index);
    swvi_line_pad(line, 7);
    swvi_line_frame(line, frame, true);
    end_line(report);
    send_record(report, WIRE_FRAME, frame, index);
}

static void note_count(struct swvi_report *report, const char *before, uint64_t count,
                       const char *after)
{
    swvi_line_add(&report->line, before);
    swvi_line_decimal(&report->line, count);
    swvi_line_add(&report->line, after);
    swvi_report_note(report);
}

static void print_repeat(struct swvi_report *report, const struct swvi_outline_entry *repeat,
                         uint32_t index)
{
    swvi_line_add(&report->line, "  ... #");
    if (repeat->period > 1) {
        swvi_line_decimal(&report->line, index - repeat->period);
        swvi_line_add(&report->line, " to #");
    }
    swvi_line_decimal(&report->line, index - 1);
    note_count(report, " repeated ", repeat->rounds, " more times");
}

static void print_frames(struct swvi_report *report, const swv_stack *stack)
{
    swvi_outline_make(&report->outline, stack);
    const struct swvi_outline_entry *entry;
    uint32_t expected = 0;
    for (size_t position = 0; (entry = swvi_outline_next(&report->outline, &position));) {
        if (entry->index != expected)
            note_count(report, "  ... ", entry->index - expected, " frames omitted");
        if (entry->frame)
            print_frame(report, entry->frame, stack->skipped + entry->index);
        else
            print_repeat(report, entry, stack->skipped + entry->index);
        expected = entry->index + (entry->frame ? 1 : entry->rounds * entry->period);
    }
}

static void note_text(struct swvi_report *report, const char *text)
{
    swvi_line_add(&report->line, text);
    swvi_report_note(report);
}

void swvi_report_print(struct swvi_report *report)
{
    const swv_stack *stack = report->captured;
    if (!stack) {
        note_text(report, "  [the stack could not be captured]");
        return;
    }
    if (stack->flags & SWV_STACK_VM_TRIMMED)
        note_text(report, "  " SWVI_NOTE_VM_TRIMMED);
    if (stack->flags & SWV_STACK_VM_LOST)
        note_text(report, "  " SWVI_NOTE_VM_LOST);
    print_frames(report, stack);
    if (report->outer_end) {
        note_text(report, "  ... too deep to weave; the outermost native frames follow");
        stack = report->outer_end;
        print_frames(report, stack);
    }
    if (stack->end != SWV_END_ROOT) {
        swvi_line_add(&report->line, "  ");
        swvi_line_truncated(&report->line, stack);
        swvi_report_note(report);
    }
    release_deep_buffer(report);
}
