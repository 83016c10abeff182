#include "tests/profile/fixture.h"

const swv_module program_module = {.id = 1,
                                   .start = 0x400000,
                                   .end = 0x480000,
                                   .bias = 0x400000,
                                   .path = "/opt/bin/lua",
                                   .build_id = (const uint8_t *)"\x01\xab\xcd\xef",
                                   .build_id_size = 4};
const swv_module library_module = {.id = 2,
                                   .start = 0x7f000000,
                                   .end = 0x7f100000,
                                   .bias = 0x7f000000,
                                   .path = "/opt/lib/libz.so",
                                   .build_id = (const uint8_t *)"\x12\x34",
                                   .build_id_size = 2};
const struct swvi_run fixture_run = {.command = "lua app.lua " HOSTILE,
                                     .clock = "timer",
                                     .period_ns = 1000000,
                                     .start_ns = START_NS,
                                     .start_unix_ns = UINT64_C(1700000000000000000),
                                     .duration_ns = 200000000,
                                     .lost = 3,
                                     .unseen_ns = 57000000};

swv_source_frame native(const char *name, uint32_t flags)
{
    uintptr_t offset = 0;
    for (const char *at = name; at && *at; at++)
        offset = (offset * 31 + (unsigned char)*at) % 0x70000;
    return (swv_source_frame){.name = name,
                              .module = &program_module,
                              .pc = program_module.start + offset,
                              .flags = flags | SWV_FRAME_PHYSICAL,
                              .trust = SWV_TRUST_UNWIND_DATA};
}

swv_source_frame script(const char *name, const char *source, int first_line, int line,
                        uint32_t flags)
{
    return (swv_source_frame){.name = name,
                              .source = source,
                              .first_line = first_line,
                              .line = line,
                              .flags = flags | SWV_FRAME_NAME_HINT | SWV_FRAME_SOURCE_FILE,
                              .kind = SWV_KIND_INTERPRETED,
                              .trust = SWV_TRUST_VM};
}

int add_stack(struct swvi_writer *writer, struct swvi_sample sample, swv_source_frame *frames,
              size_t count)
{
    for (size_t i = 0; i < count / 2; i++) {
        swv_source_frame outer = frames[i];
        frames[i] = frames[count - 1 - i];
        frames[count - 1 - i] = outer;
    }
    sample.frames = frames;
    sample.frame_count = count;
    sample.pid = sample.pid ? sample.pid : 100;
    sample.tid = sample.tid ? sample.tid : sample.pid;
    sample.process_name = sample.process_name ? sample.process_name : "lua";
    sample.thread_name = sample.thread_name ? sample.thread_name : "main";
    sample.end = sample.end ? sample.end : SWV_END_ROOT;
    sample.time_ns = START_NS + sample.time_ns * 1000000;
    return swvi_writer_add(writer, &sample);
}

static swv_source_frame at(swv_source_frame frame, const char *source, int first_line, int line)
{
    frame.source = source;
    frame.first_line = first_line;
    frame.line = line;
    return frame;
}

static void add_main_thread(struct swvi_writer *writer)
{
    static const struct swvi_label login[] = {{"route", "/login"}, {"user", HOSTILE}};
    static const struct swvi_label search[] = {{"route", "/search"}};
    const char *app = "/srv/app.lua";
    swv_source_frame start = native("main", 0),
                     loop = native("luaV_execute", SWV_FRAME_VM_INTERNAL);
    swv_source_frame chunk = script("main chunk", app, 0, 30, 0);

    swv_source_frame gsub = at(native("str_gsub", 0), "/src/lstrlib.c", 900, 950);
    gsub.vm_name = "string.gsub";
    ADD(writer, SAMPLE(.time_ns = 40, .weight = 40, .labels = login, .label_count = 2), start, loop,
        chunk, script("parse", app, 12, 14, 0), gsub);

    /* Out of order, and with no name. */
    swv_source_frame compiled = script(NULL, app, 12, 15, 0);
    compiled.kind = SWV_KIND_JIT;
    compiled.pc = 0x7000abc0;
    ADD(writer, SAMPLE(.time_ns = 75, .weight = 15, .activity = SWV_ACTIVITY_JIT), start, loop,
        chunk, compiled);
    ADD(writer,
        SAMPLE(.time_ns = 60, .weight = 20, .activity = SWV_ACTIVITY_INTERPRETER, .labels = search,
               .label_count = 1),
        start, loop, chunk, script("parse", app, 12, 15, 0),
        native("luaD_precall", SWV_FRAME_VM_INTERNAL));

    swv_source_frame step = at(native("luaC_step", 0), "/src/lgc.c", 1600, 1610);
    swv_source_frame sweep = at(native("sweep", SWV_FRAME_INLINED), "/src/lgc.c", 800, 820);
    sweep.pc = step.pc;
    ADD(writer, SAMPLE(.time_ns = 85, .weight = 10, .activity = SWV_ACTIVITY_GC), start, loop,
        chunk, script("parse", app, 12, 16, 0), step, sweep);
}

static void add_worker_thread(struct swvi_writer *writer)
{
    swv_source_frame unnamed = native("libz.so+0x1a2b0", SWV_FRAME_NO_SYMBOL);
    unnamed.module = &library_module;
    unnamed.pc = library_module.start + 0x1a2c0;
    swv_source_frame gap = {.name = "[tail calls]", .flags = SWV_FRAME_TAIL_GAP};
    swv_source_frame work = native("work", 0);

    ADD(writer, SAMPLE(.tid = 101, .thread_name = "lua", .time_ns = 105, .weight = 5), work,
        native("hop", SWV_FRAME_RESTORED), gap, unnamed);
    ADD(writer,
        SAMPLE(.tid = 101, .thread_name = "worker", .time_ns = 109, .weight = 4,
               .end = SWV_END_NO_UNWIND_DATA),
        unnamed);
    for (int i = 0; i < 2; i++)
        ADD(writer,
            SAMPLE(.tid = 101, .thread_name = "worker", .time_ns = 112 + 3 * i, .weight = 3), work,
            native(HOSTILE, 0));
}

void add_fixture(struct swvi_writer *writer)
{
    add_main_thread(writer);
    add_worker_thread(writer);
    swvi_writer_note(writer, "a note: " HOSTILE);
}

void add_namesakes(struct swvi_writer *writer)
{
    for (uint32_t i = 0; i < 2; i++) {
        struct swvi_sample sample = {.weight = i ? 9 : 1, .time_ns = i ? 50 : 10};
        swv_source_frame step = at(native("step", 0), i ? "/src/b.c" : "/src/a.c", 3, 4);
        swv_source_frame chunk = script("main chunk", "user_script", 0, 2, 0);
        swv_source_frame twin = script(i ? "costly" : "cheap", "?", 2, 0, 0);
        step.definition = chunk.definition = 1 + i;
        step.pc += i;
        twin.definition = 3;
        twin.instance = 1 + i;
        ADD(writer, sample, chunk, twin, step);
    }
}

#define PARSE "main;main chunk (app.lua:0);parse (app.lua:12)"
const char fixture_folded[] =
    PARSE " 20\n"                                                 //
    PARSE ";str_gsub (string.gsub) 40\n"                          //
    PARSE ";luaC_step;sweep_[i] 10\n"                             //
    PARSE "_[j] 15\n"                                             //
          "work;hop (tail call);[tail calls];libz.so+0x1a2b0 5\n" //
          "work;" HOSTILE_SHOWN("\\x3b") " 6\n"                   //
                                         "[truncated: no unwind data];libz.so+0x1a2b0 4\n";

int write_fixture(const char *path)
{
    struct swvi_writer *writer;
    int result = swvi_writer_open(path, &fixture_run, &writer, NULL);
    if (result < 0)
        return result;
    add_fixture(writer);
    result = swvi_writer_finish(writer, NULL);
    swvi_writer_free(writer);
    return result;
}
