/* The process that adds names to a report. Its input comes from a crashed one, so it is checked. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/debug_file.h"
#include "cli/catch/catch.h"
#include "cli/catch/jit_names.h"
#include "cli/cli.h"
#include "runtime/crash/wire.h"
#include "symbols/jit_images.h"
#include "symbols/spare_files.h"

#define MAX_RUN 512

/* Consecutive frames: tail calls are restored from a frame and its caller. */
struct run {
    size_t count;
    swv_frame frames[MAX_RUN];
    swv_module modules[MAX_RUN];
    uint32_t numbers[MAX_RUN];
    const char *notes[MAX_RUN]; /* a line that follows the frame, or NULL */
};

/* A VM's own calls are left out, once a script's frame or a built-in function has been shown. */
struct folding {
    bool is_off;
    bool is_past_innermost;
    size_t count;
};

static struct swvi_catch_jit_names jit_names;
static struct folding folding;

/* Frames further in may hold the bug, and a doubtful one casts doubt on its callers. */
static bool folds(const swv_source_frame *frame)
{
    bool is_doubtful = frame->trust == SWV_TRUST_CALL_SITE || frame->trust == SWV_TRUST_DERIVED ||
                       frame->trust == SWV_TRUST_FRAME_POINTER;
    if (frame->flags & SWV_FRAME_VM_INTERNAL)
        return !folding.is_off && folding.is_past_innermost && !is_doubtful;
    folding.is_past_innermost |= frame->kind != SWV_KIND_NATIVE || frame->vm_name;
    return false;
}

static void print_frame(FILE *out, swv_source_frame *frame, const uint32_t *number)
{
    if (folds(frame)) {
        folding.count += number != NULL;
        return;
    }
    if (number)
        fprintf(out, "  #%-3" PRIu32 " ", *number);
    else
        fprintf(out, "%7s", "");
    swvi_catch_name_generated(&jit_names, frame);
    swvi_source_frame_print(out, frame);
}

/* Whether the resolver has added the frame. A VM reports the functions that it inlines itself. */
static bool is_added(const swv_source_frame *frame)
{
    return frame->flags & (SWV_FRAME_RESTORED | SWV_FRAME_TAIL_GAP) ||
           (frame->flags & SWV_FRAME_INLINED && frame->trust != SWV_TRUST_VM);
}

/* Frames keep the numbers that they had in the raw stack, and added ones get none. */
static bool print_run(FILE *out, struct swvi_process *process, struct run *run)
{
    struct swvi_source_stack stack = {0};
    int error = swvi_resolve(process, run->frames, run->count, &stack);
    const char *note = NULL;
    for (size_t i = 0, captured = 0; !error && i < stack.count; i++) {
        const uint32_t *number = NULL;
        if (captured < run->count && !is_added(&stack.frames[i])) {
            note = run->notes[captured];
            number = &run->numbers[captured++];
            folding.is_past_innermost &= *number != 0; /* another thread's stack begins */
        }
        print_frame(out, &stack.frames[i], number);
        if (note && (i + 1 == stack.count || !(stack.frames[i + 1].flags & SWV_FRAME_TAIL_GAP))) {
            fprintf(out, "%s\n", note);
            note = NULL;
        }
    }
    free(stack.frames);
    run->count = 0;
    return !error;
}

/*
 * A line of text ends a run, unless it parts a VM's frames from the physical frame that runs them,
 * as the count of a recursion does. That frame's inlined helpers belong inside them all.
 */
static bool add_note(FILE *out, struct swvi_process *process, struct run *run, const char *note)
{
    size_t last = run->count - 1;
    if (run->count && !run->notes[last] && !(run->frames[last].flags & SWV_FRAME_PHYSICAL)) {
        run->notes[last] = note;
        return true;
    }
    if (!print_run(out, process, run))
        return false;
    fprintf(out, "%s\n", note);
    return true;
}

static bool print_records(FILE *out, struct swvi_process *process, const char *bytes, size_t size,
                          swvi_frame_filter *filter)
{
    static struct run run;
    struct swvi_wire_record record;
    run.count = 0;
    for (size_t at = 0, taken; at < size; at += taken) {
        if (size - at < sizeof record || run.count == MAX_RUN)
            return false;
        memcpy(&record, bytes + at, sizeof record);
        at += sizeof record;
        /* A server has rights that its program has given up, so it reads no ELF that that sends. */
        if (record.type == WIRE_IMAGE) {
            taken = filter ? 0 : swvi_jit_images_add(process, bytes + at, size - at, &(bool){0});
            if (!taken)
                return false;
            continue;
        }
        swv_frame *frame = &run.frames[run.count];
        taken = swvi_wire_frame_read(bytes + at, size - at, frame, &run.modules[run.count]);
        if (!taken)
            return false;
        if (filter)
            filter(frame, &run.modules[run.count]);
        run.numbers[run.count] = record.index;
        run.notes[run.count] = NULL;
        if (record.type == WIRE_FRAME)
            run.count++;
        else if (record.type == WIRE_UNFOLD)
            folding.is_off = true;
        else if (record.type != WIRE_LINE || !frame->name ||
                 !add_note(out, process, &run, frame->name))
            return false;
    }
    return print_run(out, process, &run);
}

static void warn(const char *message, void *user)
{
    (void)user;
    swvi_warn("%s", message);
}

bool swvi_catch_print_names(FILE *out, const struct swvi_process_desc *process, const char *records,
                            size_t size, swvi_frame_filter *filter, bool unfolded)
{
    const char *given = getenv(DEBUG_DIRS_VARIABLE);
    struct swvi_list folders = {0};
    for (char *rest = given ? strdupa(given) : NULL;
         rest && folders.count < ARRAY_LENGTH(folders.items) - 1;)
        folders.items[folders.count++] = strsep(&rest, ":");
    swv_resolver_options options = {
        .size = sizeof options, .debug_dirs = folders.items, .warn = warn};
    swv_resolver *resolver = NULL;
    struct swvi_process *opened = NULL;
    if (swv_resolver_create(&options, &resolver) == 0)
        opened = swvi_process_open(resolver, process);
    jit_names = (struct swvi_catch_jit_names){.pid = process->pid};
    folding = (struct folding){.is_off = unfolded};
    bool done = opened && print_records(out, opened, records, size, filter);
    if (done && folding.count)
        fprintf(out, "  [the missing numbers are the VM's own calls; --vm-internals shows them]\n");
    swvi_catch_jit_names_free(&jit_names);
    swv_resolver_destroy(resolver);
    return done;
}

/* Free *bytes even after a failure. */
static bool read_input(char **bytes, size_t *size)
{
    char block[BUFSIZ];
    FILE *all = open_memstream(bytes, size);
    if (!all)
        return false;
    while (!feof(stdin) && !ferror(stdin))
        fwrite(block, 1, fread(block, 1, sizeof block, stdin), all);
    bool whole = !ferror(stdin) && !ferror(all);
    return fclose(all) == 0 && whole;
}

int swvi_catch_add_names(pid_t pid)
{
    /* By lines, so that what is done is out when the time limit ends us. */
    setvbuf(stdout, NULL, _IOLBF, 0);
    char *records = NULL;
    size_t size = 0;
    struct swvi_spare_files lost = {0};
    for (int i = 0; i < JOB_MOST_LOST_FILES; i++)
        if (fcntl(JOB_FIRST_LOST_FILE + i, F_GET_SEALS) >= 0)
            swvi_spare_files_add(&lost, JOB_FIRST_LOST_FILE + i, pid);
    struct swvi_process_desc process = {.pid = pid, .spare_files = &lost};
    bool done = read_input(&records, &size) && fputs(NAMES_HEADING, stdout) >= 0 &&
                swvi_catch_print_names(stdout, &process, records, size, NULL, false);
    free(records);
    if (done)
        return swvi_finish_stdout();
    swvi_error("--add-names: the report is damaged, or memory ran out");
    return SWVI_EXIT_FAILURE;
}
