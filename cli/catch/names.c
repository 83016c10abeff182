/* The process that adds names to a report. Its input comes from a crashed one, so it is checked. */
#include <stdlib.h>
#include <string.h>

#include "cli/catch/catch.h"
#include "cli/cli.h"
#include "runtime/crash/wire.h"
#include "symbols/resolve.h"

#define MAX_RUN 512
#define MAX_TEXT 8192

/* Consecutive frames: tail calls are restored from a frame and its caller. */
struct run {
    size_t count;
    uint32_t first_index;
    swv_frame frames[MAX_RUN];
    swv_module modules[MAX_RUN];
    char *texts[MAX_RUN + 1][WIRE_TEXTS];
};

static bool read_texts(const struct swvi_wire_record *record, char *texts[WIRE_TEXTS])
{
    for (int i = 0; i < WIRE_TEXTS; i++) {
        free(texts[i]);
        texts[i] = NULL;
        uint32_t size = record->sizes[i];
        if (size > MAX_TEXT)
            return false;
        if (size && (!(texts[i] = calloc(1, size + 1)) || fread(texts[i], size, 1, stdin) != 1))
            return false;
    }
    return true;
}

static void add_frame(struct run *run, const struct swvi_wire_record *record)
{
    char **texts = run->texts[run->count];
    if (!run->count)
        run->first_index = record->index;
    run->modules[run->count] = (swv_module){
        .id = record->module_id,
        .start = record->module_start,
        .end = record->module_end,
        .bias = record->module_bias,
        .path = texts[WIRE_PATH] ? texts[WIRE_PATH] : "",
        .build_id = (const uint8_t *)texts[WIRE_BUILD_ID],
        .build_id_size = record->sizes[WIRE_BUILD_ID],
    };
    run->frames[run->count] = (swv_frame){
        .pc = record->pc,
        .function_start = record->function_start,
        .module = record->module_id ? &run->modules[run->count] : NULL,
        .name = texts[WIRE_NAME],
        .source = texts[WIRE_SOURCE],
        .vm = texts[WIRE_VM],
        .line = record->line,
        .first_line = record->first_line,
        .flags = record->flags,
        .kind = record->kind,
        .trust = record->trust,
        .tier = record->tier,
    };
    run->count++;
}

/* Frames keep the numbers that they had in the raw stack, and restored ones get none. */
static bool print_run(struct swvi_process *process, struct run *run)
{
    struct swvi_source_stack stack = {0};
    int error = swvi_resolve(process, run->frames, run->count, &stack);
    for (size_t i = 0, captured = 0; !error && i < stack.count; i++) {
        uint32_t added = SWV_FRAME_RESTORED | SWV_FRAME_TAIL_GAP | SWV_FRAME_INLINED;
        if (captured < run->count &&
            !(stack.frames[i].flags & added & ~run->frames[captured].flags))
            printf("  #%-3zu ", run->first_index + captured++);
        else
            printf("%7s", "");
        swvi_source_frame_print(stdout, &stack.frames[i]);
    }
    free(stack.frames);
    run->count = 0;
    return !error;
}

static bool print_records(struct swvi_process *process)
{
    static struct run run;
    struct swvi_wire_record record;
    while (fread(&record, sizeof record, 1, stdin) == 1) {
        char **texts = run.texts[run.count];
        if (!read_texts(&record, texts))
            return false;
        if (record.type == WIRE_FRAME && run.count < MAX_RUN)
            add_frame(&run, &record);
        else if (record.type == WIRE_LINE && texts[WIRE_NAME] && print_run(process, &run))
            puts(texts[WIRE_NAME]);
        else
            return false;
    }
    return print_run(process, &run);
}

static void warn(const char *message, void *user)
{
    (void)user;
    swvi_warn("%s", message);
}

int swvi_catch_add_names(pid_t pid)
{
    /* By lines, so that what is done is out when the time limit ends us. */
    setvbuf(stdout, NULL, _IOLBF, 0);
    swv_resolver_options options = {.size = sizeof options, .warn = warn};
    swv_resolver *resolver = NULL;
    struct swvi_process *process = NULL;
    if (swv_resolver_create(&options, &resolver) == 0)
        process = swvi_process_open(resolver, &(struct swvi_process_desc){.pid = pid});
    puts("stackweave: the same, with names");
    bool done = process && print_records(process);
    swv_resolver_destroy(resolver);
    if (done)
        return swvi_finish_stdout();
    swvi_error("--add-names: the report is damaged, or memory ran out");
    return SWVI_EXIT_FAILURE;
}
