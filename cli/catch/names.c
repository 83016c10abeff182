/* The process that adds names to a report. Its input comes from a crashed one, so it is checked. */
#include <stdlib.h>
#include <string.h>

#include "cli/catch/catch.h"
#include "cli/cli.h"
#include "runtime/crash/wire.h"

#define MAX_RUN 512

/* Consecutive frames: tail calls are restored from a frame and its caller. */
struct run {
    size_t count;
    uint32_t first_index;
    swv_frame frames[MAX_RUN];
    swv_module modules[MAX_RUN];
};

/* Frames keep the numbers that they had in the raw stack, and restored ones get none. */
static bool print_run(FILE *out, struct swvi_process *process, struct run *run)
{
    struct swvi_source_stack stack = {0};
    int error = swvi_resolve(process, run->frames, run->count, &stack);
    for (size_t i = 0, captured = 0; !error && i < stack.count; i++) {
        uint32_t added = SWV_FRAME_RESTORED | SWV_FRAME_TAIL_GAP | SWV_FRAME_INLINED;
        if (captured < run->count &&
            !(stack.frames[i].flags & added & ~run->frames[captured].flags))
            fprintf(out, "  #%-3zu ", run->first_index + captured++);
        else
            fprintf(out, "%7s", "");
        swvi_source_frame_print(out, &stack.frames[i]);
    }
    free(stack.frames);
    run->count = 0;
    return !error;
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
        swv_frame *frame = &run.frames[run.count];
        taken = swvi_wire_frame_read(bytes + at, size - at, frame, &run.modules[run.count]);
        if (!taken)
            return false;
        if (filter)
            filter(frame, &run.modules[run.count]);
        if (!run.count)
            run.first_index = record.index;
        if (record.type == WIRE_FRAME)
            run.count++;
        else if (record.type == WIRE_LINE && frame->name && print_run(out, process, &run))
            fprintf(out, "%s\n", frame->name);
        else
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
                            size_t size, swvi_frame_filter *filter)
{
    swv_resolver_options options = {.size = sizeof options, .warn = warn};
    swv_resolver *resolver = NULL;
    struct swvi_process *opened = NULL;
    if (swv_resolver_create(&options, &resolver) == 0)
        opened = swvi_process_open(resolver, process);
    fputs("stackweave: the same, with names\n", out);
    bool done = opened && print_records(out, opened, records, size, filter);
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
    bool done = read_input(&records, &size) &&
                swvi_catch_print_names(stdout, &(struct swvi_process_desc){.pid = pid}, records,
                                       size, NULL);
    free(records);
    if (done)
        return swvi_finish_stdout();
    swvi_error("--add-names: the report is damaged, or memory ran out");
    return SWVI_EXIT_FAILURE;
}
