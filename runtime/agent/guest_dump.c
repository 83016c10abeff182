/* The guest's part in `stackweave dump`: the records of a report, to which the command adds names.
 */
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include <stackweave/thread.h>

#include "base/sparse.h"
#include "hosts/attach.h"
#include "runtime/agent/guest.h"
#include "runtime/agent/jits.h"
#include "runtime/crash/report.h"
#include "runtime/signals/blocked.h"

/* Only the pages that are used cost memory. */
#define WIRE_ROOM (32 << 20)
#define BUFFER_SIZE SWV_CAPTURE_BYTES(32768)

/* Between two looks at whether the thread has gone to sleep. */
#define VISIT_MS 10

static void note_refusal(const struct swvi_finding *finding, void *user)
{
    struct swvi_report *report = user;
    if (finding->result >= 0)
        return;
    swvi_line_add(&report->line, "the frames of ");
    swvi_line_add(&report->line, finding->name);
    swvi_line_add(&report->line, " are missing: ");
    swvi_line_add(&report->line, finding->reason);
    swvi_report_note(report);
}

int swvi_guest_dump_begin(struct swvi_guest_dump *dump)
{
    dump->buffer = swvi_map_sparse(BUFFER_SIZE, 0);
    dump->report = dump->buffer ? swvi_report_create(WIRE_ROOM) : NULL;
    if (!dump->report) {
        swvi_guest_dump_end(dump);
        return -ENOMEM;
    }
    swvi_report_begin(dump->report, -1);
    dump->report->quiet = true;
    swv_thread_attach();
    swvi_agent_listen_to_jits();
    swvi_attach_all(note_refusal, dump->report);
    swv_modules_index();
    swv_decoder_load();
    return 0;
}

void swvi_guest_dump_end(struct swvi_guest_dump *dump)
{
    if (dump->report)
        swvi_report_destroy(dump->report);
    if (dump->buffer)
        munmap(dump->buffer, BUFFER_SIZE);
    *dump = (struct swvi_guest_dump){0};
}

/* The command has opened the file, since a process that has changed its user no longer can. */
static int capture_blocked(pid_t tid, int call_file, void *buffer, const swv_stack **stack)
{
    char text[256] = "";
    struct swvi_sleeper sleeper;
    uint64_t cpu_ns = swvi_thread_cpu_ns(tid);
    if (!cpu_ns)
        return -ESRCH;
    int error = pread(call_file, text, sizeof text - 1, 0) < 0
                    ? -EACCES
                    : swvi_sleeper_parse(tid, text, &sleeper);
    return error < 0
               ? error
               : swvi_sleeper_capture(&sleeper, cpu_ns, NULL, NULL, buffer, BUFFER_SIZE, stack);
}

static void add_heading(struct swvi_report *report, const struct swvi_guest_request *request,
                        const char *ending)
{
    swvi_report_add_thread(report, request->shown_tid, request->name);
    swvi_line_add(&report->line, ending);
    swvi_report_note(report);
}

int swvi_guest_dump_capture(struct swvi_guest_dump *dump, const struct swvi_guest_request *request,
                            int call_file)
{
    const swv_stack *stack = NULL;
    uint64_t limit_ms = swvi_now_ms() + request->timeout_ms;
    int result;
    do {
        result = capture_blocked(request->tid, call_file, dump->buffer, &stack);
        if (result < 0 && result != -ESRCH)
            result =
                swv_capture_thread(request->tid, VISIT_MS, NULL, dump->buffer, BUFFER_SIZE, &stack);
    } while ((result == -ETIMEDOUT || result == -EACCES) && swvi_now_ms() < limit_ms);
    if (result < 0)
        return result;
    bool waits = stack->flags & SWV_STACK_WAITING;
    add_heading(dump->report, request,
                *request->text ? request->text
                : waits        ? ", waiting:"
                               : ", running:");
    swvi_agent_jit_images.collect(stack, &dump->report->images);
    dump->report->captured = stack;
    swvi_report_print(dump->report);
    return 0;
}

void swvi_guest_dump_note(struct swvi_guest_dump *dump, const struct swvi_guest_request *request)
{
    add_heading(dump->report, request, request->text);
}

static void send_pieces(int connection, const char *bytes, size_t size)
{
    for (size_t at = 0; at < size; at += GUEST_PIECE_BYTES)
        if (send(connection, bytes + at,
                 size - at < GUEST_PIECE_BYTES ? size - at : GUEST_PIECE_BYTES, MSG_NOSIGNAL) < 0)
            return;
}

void swvi_guest_dump_send(const struct swvi_guest_dump *dump, int connection)
{
    const struct swvi_report *report = dump->report;
    const size_t header = sizeof(struct swvi_wire_header);
    struct swvi_guest_answer answer = {.error = report->wire_full ? -E2BIG : 0,
                                       .value = (int64_t)(report->wire_size - header)};
    for (const struct swvi_wired_image *image = report->images; image; image = image->next)
        answer.value += (int64_t)image->size;
    send(connection, &answer, sizeof answer, MSG_NOSIGNAL);
    for (const struct swvi_wired_image *image = report->images; image; image = image->next)
        send_pieces(connection, image->records, image->size);
    send_pieces(connection, report->wire + header, report->wire_size - header);
}
