/* Writing stacks: raw at once, then again with names. Signal-safe; block all signals meanwhile. */
#ifndef SWV_RUNTIME_CRASH_REPORT_H
#define SWV_RUNTIME_CRASH_REPORT_H

#include <setjmp.h>
#include <stdalign.h>

#include "runtime/crash/crash.h"
#include "runtime/crash/jit_images.h"
#include "runtime/crash/outline.h"
#include "runtime/crash/output.h"
#include "runtime/crash/wire.h"
#include "weave/print.h"

#define STACK_TOP(array) ((array) + sizeof(array))

#define FIRST_CAPTURE_FRAMES 512

/* All the memory that a report needs, unless a stack is deeper than FIRST_CAPTURE_FRAMES. */
struct swvi_report {
    alignas(16) char stack[64 * 1024];
    alignas(16) char guest_stack[64 * 1024]; /* for other threads, and for the processes we start */
    size_t size;
    bool quiet; /* frames go to the command alone */
    const struct swvi_crash_settings *settings;
    struct swvi_output output;
    struct swvi_line line;
    char line_text[SWVI_FRAME_LINE_SIZE];
    struct swvi_outline outline;

    bool is_holding; /* raw lines go to `held`, and are written only if names fail */
    size_t held_size;
    char held[256 * 1024];

    const swv_stack *captured, *outer_end; /* outer_end only if captured is cut */
    _Atomic pid_t capturing;               /* the thread that may be rescued, or 0 */
    sigjmp_buf rescue;
    void *deep_buffer;
    size_t deep_size;
    char buffer[SWV_CAPTURE_BYTES(FIRST_CAPTURE_FRAMES)];
    char outer_buffer[SWV_CAPTURE_BYTES(OUTLINE_TAIL / 2)];

    struct swvi_wired_image *images; /* they are sent between the wire's header and its records */
    size_t wire_size;
    bool wire_full;
    char wire[];
};

/*
 * wire_room holds the frames that are to get names, and then the command's reply. NULL if there is
 * no memory.
 */
struct swvi_report *swvi_report_create(size_t wire_room);
void swvi_report_destroy(struct swvi_report *report);

void swvi_report_begin(struct swvi_report *report, int fd);

/* Empties the wire, for another capture of the same stack. */
void swvi_report_forget_frames(struct swvi_report *report);

/*
 * A person at a terminal should not read a stack twice, so there the raw lines that follow are held
 * back. A file or a pipe gets them at once, since nobody may be there to try again.
 */
void swvi_report_hold_raw(struct swvi_report *report);

/* Writes the lines that were held, and holds no more. */
void swvi_report_release_raw(struct swvi_report *report);

/* Ends report->line, which is written now and again among the named frames. */
void swvi_report_note(struct swvi_report *report);

/* Adds "thread 12 "name"" to report->line. */
void swvi_report_add_thread(struct swvi_report *report, pid_t tid, const char *name);

/* On the thread whose context this is. Then any thread may print it, once. */
void swvi_report_capture(struct swvi_report *report, const void *context, uint32_t flags);
void swvi_report_print(struct swvi_report *report);

/* False if the settings forbid starting the command, or its output could not be written. */
bool swvi_report_may_use_command(const struct swvi_report *report);

/* Under `catch`, attaches VMs that came late or are not exported. False if none is new. */
bool swvi_report_attach_vms(struct swvi_report *report);

/* Has the command write the named frames, or says why there are none. */
void swvi_report_add_names(struct swvi_report *report);

/* All of the above, for the calling thread's fault. */
void swvi_report_crash(struct swvi_report *report, int number, const siginfo_t *info,
                       const ucontext_t *context);

/*
 * From the handler, for a signal that strikes the crash report's own capture: a fault abandons the
 * capture, and one that was sent gives true, to be ignored. Otherwise false.
 */
bool swvi_report_rescue(struct swvi_report *report, const siginfo_t *info);

#endif
