/* stackweave record: its options, and the steps of a run. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/util.h"
#include "cli/attach/family.h"
#include "cli/cli.h"
#include "cli/preload.h"
#include "cli/program.h"
#include "cli/rare_calls.h"
#include "cli/record/allocations.h"
#include "cli/record/descriptors.h"
#include "cli/record/schedule.h"
#include "profile/command_line.h"
#include "runtime/sampler/service.h"

#define SHORTEST_WINDOW_NS (10 * NS_PER_MS)

enum {
    WALL = 256,
    ALLOC,
    ALLOC_INTERVAL,
    DURATION,
    DELAY,
    EVERY,
    KEEP,
    SERVE,
    NO_PERF,
    DEPTH,
    NATIVE_ONLY,
    VM_INTERNALS,
    SCAN,
    SHOW_SCANNED,
    UNWINDER,
    DEBUG_DIR,
    FULL_COMMAND,
    FULL_NAMES,
    DEBUGINFOD
};

static const struct swvi_option option_list[] = {
    {"output", 'o', "FILE",
     "write FILE (default " DEFAULT_OUTPUT "); may be repeated. Its ending\n"
     "picks the format: .swv, .folded, .html, .speedscope.json,\n"
     ".gecko.json or .pb.gz. An older file is kept as FILE.old"},
    {"pid", 'p', "PID", "sample this running process, and not a command"},
    {"frequency", 'F', "HZ", "samples a second for each thread (default 1000, at most 20000)"},
    {"wall", WALL, NULL, "sample real time: running, waiting and queued for a CPU"},
    {"alloc", ALLOC, NULL, "sample bytes allocated, and find those still live at the end"},
    {"alloc-interval", ALLOC_INTERVAL, "SIZE",
     "the same, with a sample at least each SIZE (default 2m)"},
    {"duration", DURATION, "TIME",
     "end the recording after TIME (10, 1.5s, 2m); the command runs on"},
    {"delay", DELAY, "TIME", "sample nothing for the first TIME"},
    {"every", EVERY, "TIME",
     "write a file for each window of TIME; %n in FILE is its\nnumber (default " DEFAULT_SERIES
     ")"},
    {"keep", KEEP, "N", "keep only the files of the last N windows (default 100), or all"},
    {"serve", SERVE, "ADDRESS",
     "sample only while " PROFILE_PATH "?seconds=N is asked\n"
     "for at HOST:PORT; a bare PORT is on 127.0.0.1"},
    {"no-perf", NO_PERF, NULL, "use timers alone: at most one sample a kernel tick"},
    {"depth", DEPTH, "N", "keep at least the N innermost frames (default 512, at most 2048)"},
    {"native-only", NATIVE_ONLY, NULL, "leave out the frames of VMs"},
    {"vm-internals", VM_INTERNALS, NULL, "show a VM's call plumbing and its unnamed functions"},
    {"scan", SCAN, "N", "where unwinding fails, search the stack for up to N frames"},
    {"show-scanned", SHOW_SCANNED, NULL, "show those frames, which may be dead ones"},
    {"unwinder", UNWINDER, "NAME", "builtin (default), or libunwind, which can deadlock"},
    {"debug-dir", DEBUG_DIR, "DIR", "look for debug files in DIR too; may be repeated"},
    {"debuginfod", DEBUGINFOD, NULL, "ask $DEBUGINFOD_URLS for missing debug files"},
    {"full-names", FULL_NAMES, NULL, "keep names whole in the summary, however wide a row gets"},
    {"full-command", FULL_COMMAND, NULL,
     "put all of COMMAND's arguments in the profile; by default\n"
     "only those that name files, since others may be secret"},
    {"quiet", 'q', NULL, "print no summary"},
    {0}};

static const struct swvi_command command = {
    .name = "record",
    .usage = "[OPTION]... -- COMMAND [ARGUMENT]...\n   or: stackweave record [OPTION]... -p PID",
    .about = "Runs COMMAND and samples it, with its threads and child processes. Exits as COMMAND "
             "did.\nCtrl-C ends the run and keeps the profile. A process of -p runs on.",
    .options = option_list,
    .examples = "  stackweave record -o app.html -- lua5.4 app.lua\n"
                "  stackweave record -F 5000 -o app.swv -o app.folded -- luajit app.lua\n"
                "  stackweave record --wall --duration 30s -- ./server\n"
                "  stackweave record -p 4321 --duration 10s -o server.html\n"
                "  stackweave record -F 100 --every 1m -o 'app-%n.pb.gz' -- ./server\n",
    .runs_a_command = true};

struct request {
    bool avoids_perf;
    swv_sampler_options sampler;
    struct swvi_outputs outputs;
    struct swvi_list debug_dirs;
    struct swvi_schedule schedule;
    uint32_t resolve_flags, interval;
    bool full_command;
    char **arguments;
    const char *pid; /* as given, or NULL */
};

static uint32_t parse_unwinder(const char *name)
{
    if (strcmp(name, "builtin") == 0)
        return SWV_UNWINDER_BUILTIN;
    if (strcmp(name, "libunwind") == 0)
        return SWV_UNWINDER_LIBUNWIND;
    swvi_usage_error("unknown unwinder '%s'; there are builtin and libunwind", name);
}

static void take_option(struct request *request, int key)
{
    swv_sampler_options *sampler = &request->sampler;
    switch (key) {
    case 'o':
        swvi_list_add(&request->outputs.paths, "-o", optarg);
        break;
    case 'F':
        sampler->hz = (uint32_t)swvi_parse_count("-F", optarg, 1, SWV_MAX_HZ);
        break;
    case 'p':
        if (request->pid)
            swvi_usage_error("-p takes one process; its descendants are sampled too");
        request->pid = optarg;
        break;
    case 'q':
        request->outputs.quiet = true;
        break;
    case WALL:
        sampler->clock = SWV_CLOCK_WALL;
        break;
    case ALLOC:
        request->interval = request->interval ? request->interval : DEFAULT_INTERVAL;
        break;
    case ALLOC_INTERVAL:
        request->interval = swvi_parse_interval("--alloc-interval", optarg);
        break;
    case NO_PERF:
        request->avoids_perf = true;
        if (sampler->clock == SWV_CLOCK_CPU)
            sampler->clock = SWV_CLOCK_TIMER;
        break;
    case DURATION:
        request->schedule.duration_ns = swvi_parse_duration_ns("--duration", optarg);
        if (!request->schedule.duration_ns)
            swvi_usage_error("--duration: '%s' is no time; leave it out to record to the end",
                             optarg);
        break;
    case DELAY:
        request->schedule.delay_ns = swvi_parse_duration_ns("--delay", optarg);
        break;
    case EVERY:
        request->schedule.every_ns = swvi_parse_duration_ns("--every", optarg);
        if (request->schedule.every_ns < SHORTEST_WINDOW_NS)
            swvi_usage_error("--every takes at least 10ms, not '%s'", optarg);
        break;
    case KEEP:
        request->schedule.keep = optarg;
        break;
    case SERVE:
        request->schedule.address = optarg;
        break;
    case DEPTH:
        sampler->max_depth = (uint32_t)swvi_parse_count("--depth", optarg, 1, SWV_MAX_DEPTH);
        break;
    case NATIVE_ONLY:
        sampler->capture_flags = SWV_CAPTURE_NATIVE_ONLY;
        break;
    case VM_INTERNALS:
        request->outputs.show |= SWV_SHOW_VM_INTERNALS;
        break;
    case SCAN:
        sampler->max_scan = (uint32_t)swvi_parse_count("--scan", optarg, 0, SWV_MAX_DEPTH);
        break;
    case SHOW_SCANNED:
        request->outputs.show |= SWV_SHOW_SCANNED;
        break;
    case UNWINDER:
        sampler->unwinder = parse_unwinder(optarg);
        break;
    case DEBUG_DIR:
        swvi_list_add_folder(&request->debug_dirs, "--debug-dir", optarg);
        break;
    case FULL_NAMES:
        request->outputs.full_names = true;
        break;
    case FULL_COMMAND:
        request->full_command = true;
        break;
    default:
        request->resolve_flags |= SWV_RESOLVE_DEBUGINFOD;
    }
}

static void parse(struct request *request, int argc, char **argv)
{
    for (int key; (key = swvi_next_option(&command, argc, argv)) != -1;)
        take_option(request, key);
    request->schedule.server.counts_bytes = request->interval;
    if (request->interval)
        swvi_allocations_check(&request->sampler);
    if (optind == argc && !request->pid)
        swvi_usage_error("no command to run; put it after '--', or name a process with -p");
    if (optind < argc && request->pid)
        swvi_usage_error("-p samples a process that runs already, so it takes no command");
    request->arguments = argv + optind;
    swvi_schedule_check(&request->schedule, &request->outputs);
}

static int check_sampling(const struct request *request, struct swvi_sampling *sampling)
{
    int error = swvi_sampling_from(&request->sampler, sampling);
    sampling->interval = request->interval;
    sampling->avoids_perf = request->avoids_perf;
    sampling->filter_kills =
        sampling->clock == SWV_CLOCK_WALL &&
        !(swvi_survives_call(SYS_close_range) && swvi_survives_call(SYS_get_robust_list));
    if (error == -ENOSYS)
        swvi_error("this build has no libunwind: it was made with -DSTACKWEAVE_LIBUNWIND=OFF");
    else if (error == -ENOENT)
        swvi_error("libunwind is not installed (on Debian, the package is libunwind8)");
    else if (error)
        swvi_error("cannot sample like that: %s", strerror(-error));
    return error ? SWVI_EXIT_FAILURE : 0;
}

/* A warning is kept for the summary, so that it does not land in the middle of the command's
 * output. */
static void note_warning(const char *message, void *images)
{
    swvi_images_note(images, "%s", message);
}

static int open_recording(const struct request *request, struct swvi_session *session)
{
    swv_resolver_options options = {.size = sizeof options,
                                    .flags = request->resolve_flags,
                                    .debug_dirs = request->debug_dirs.items,
                                    .warn = note_warning,
                                    .user = &session->images};
    swv_profile_error error = {.size = sizeof error, .text = "out of memory"};
    if (swv_resolver_create(&options, &session->images.resolver) == 0 &&
        swvi_writer_open(request->outputs.recording, &session->run, &session->images.writer,
                         &error) == 0)
        return 0;
    swvi_error("%s", error.text);
    return SWVI_EXIT_FAILURE;
}

static struct swvi_session new_session(const struct request *request,
                                       const struct swvi_sampling *sampling, const char *line)
{
    struct swvi_session session = {.run = swvi_run_begin(line, sampling->hz, sampling->clock)};
    swvi_allocations_prepare(&session, sampling->interval);
    swvi_export_debug_dirs(request->debug_dirs.items);
    return session;
}

static void close_recording(struct swvi_session *session)
{
    if (session->images.writer)
        swvi_writer_free(session->images.writer);
    swv_resolver_destroy(session->images.resolver);
}

static int record_command(struct request *request, const struct swvi_sampling *sampling)
{
    char program[PATH_MAX];
    struct swvi_obstacle obstacle = {0};
    int status = swvi_program_find(request->arguments[0], program, &obstacle);
    if (!status && swvi_obstacle_allows_variables(obstacle))
        status = swvi_preload(AGENT_FILE);
    if (status)
        return status;
    char *line = swvi_command_line(request->arguments, request->full_command);
    struct swvi_session session = new_session(request, sampling, line);
    status = swvi_schedule_prepare(&request->schedule, &session);
    if (!status)
        status = open_recording(request, &session);
    if (!status)
        status = swvi_session_start(&session, sampling, program, request->arguments);
    bool started = !status;
    if (started) {
        if (obstacle.kind != OBSTACLE_NONE)
            swvi_session_note_unsampled(program, obstacle, &session);
        swvi_descriptors_release(request->outputs.paths.items);
        status = swvi_schedule_record(&request->schedule, &session) ? 0 : SWVI_EXIT_FAILURE;
    }
    close_recording(&session);
    free(line);
    int command_status = started ? swvi_session_wait(&session) : 0;
    return command_status ? command_status : status;
}

/* No file is touched until the process has let us in. */
static int record_process(struct request *request, const struct swvi_sampling *sampling)
{
    struct swvi_family family = {0};
    int status = swvi_target_choose(&family.root, "-p", request->pid);
    if (status)
        return status;
    char *line = swvi_target_command_line(&family.root, request->full_command);
    struct swvi_session session = new_session(request, sampling, line);
    status = swvi_schedule_prepare(&request->schedule, &session);
    if (!status)
        status = swvi_family_enter(&family, &session, sampling);
    if (!status)
        status = open_recording(request, &session);
    if (!status) {
        swvi_family_begin(&family);
        if (!request->outputs.quiet)
            swvi_say("attached to %s (%d), with a pause of %.1f ms", family.root.name,
                     family.root.pid, (double)family.root.pause_ns / NS_PER_MS);
        status = swvi_schedule_record(&request->schedule, &session) ? 0 : SWVI_EXIT_FAILURE;
    }
    close_recording(&session);
    swvi_family_free(&family);
    free(line);
    return status;
}

int swvi_record_main(int argc, char **argv)
{
    struct request request = {.sampler.size = sizeof request.sampler};
    parse(&request, argc, argv);
    int status = swvi_outputs_check(&request.outputs);
    swvi_descriptors_reserve();
    struct swvi_sampling sampling;
    if (!status)
        status = check_sampling(&request, &sampling);
    if (status)
        return status;
    return request.pid ? record_process(&request, &sampling) : record_command(&request, &sampling);
}
