/* `stackweave catch`: becomes the command, with the crash handler preloaded. */
#include "cli/catch/catch.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <stackweave/crash.h>

#include "cli/cli.h"
#include "cli/preload.h"
#include "cli/program.h"
#include "runtime/agent/protocol.h"
#include "runtime/crash/destination.h"
#include "runtime/crash/wire.h"

enum {
    OPTION_RAW = 256,
    OPTION_REPORT_FIRST,
    OPTION_UNFOLD,
    OPTION_TIMEOUT,
    OPTION_DEBUG_DIR
};

static const struct swvi_command command = {
    .name = "catch",
    .usage = "[OPTION]... -- COMMAND...",
    .about =
        "Runs COMMAND. If it, or a program that it starts, crashes, prints the woven stack on\n"
        "stderr. COMMAND takes the place of this process, so its exit status is unchanged.",
    .options =
        (const struct swvi_option[]){
            {"output", 'o', "FILE", "append reports to FILE, whatever becomes of stderr"},
            {"dump-signal", 's', "SIG", "on this signal, print all threads' stacks and go on"},
            {"raw", OPTION_RAW, NULL, "do not start a process to add names"},
            {"report-first", OPTION_REPORT_FIRST, NULL,
             "report before the program's own handler runs,\neven if that would recover"},
            {"vm-internals", OPTION_UNFOLD, NULL, "show a VM's own calls between its frames too"},
            {"timeout", OPTION_TIMEOUT, "TIME", "give up on names after this long (default: 5s)"},
            {"debug-dir", OPTION_DEBUG_DIR, "DIR",
             "look for debug files in DIR too; may be repeated"},
            {NULL, 0, NULL, NULL},
        },
    .examples = "  stackweave catch -- lua app.lua\n"
                "  stackweave catch -o crash.log --dump-signal USR1 -- ./server\n",
    .runs_a_command = true,
};

static int parse_signal(const char *text)
{
    int number = 0;
    const char *name = strncasecmp(text, "SIG", 3) == 0 ? text + 3 : text;
    for (int i = 1; i < SIGRTMIN; i++)
        if (sigabbrev_np(i) && strcasecmp(name, sigabbrev_np(i)) == 0)
            number = i;
    if (*text >= '0' && *text <= '9')
        number = (int)swvi_parse_count("--dump-signal", text, 1, (uint64_t)SIGRTMAX);
    if (!number || (number < SIGRTMIN && !sigabbrev_np(number)))
        swvi_usage_error("--dump-signal: '%s' is no signal; try USR1, USR2 or QUIT", text);
    if (SIGNAL_BIT(number) & NO_DUMP_SIGNALS)
        swvi_usage_error("--dump-signal: SIG%s cannot be used; try USR1, USR2 or QUIT",
                         sigabbrev_np(number));
    return number;
}

static uint32_t parse_timeout(const char *text)
{
    uint64_t ms = (swvi_parse_duration_ns("--timeout", text) + 999999) / 1000000;
    if (ms < 1 || ms > 3600 * 1000)
        swvi_usage_error("--timeout: '%s' is not between 1ms and 1h", text);
    return (uint32_t)ms;
}

static int become(char **arguments, const swv_crash_options *options)
{
    char program[PATH_MAX], output[PATH_MAX] = "", value[PATH_MAX + 48];
    struct swvi_obstacle obstacle;
    int status = swvi_program_find(arguments[0], program, &obstacle);
    if (status)
        return status;
    int error = options->path ? swvi_crash_prepare_file(options->path, output) : 0;
    if (error) {
        swvi_error("cannot write to '%s': %s", options->path, strerror(-error));
        return SWVI_EXIT_FAILURE;
    }
    snprintf(value, sizeof value, "%u,%d,%u,%s", options->flags, options->dump_signal,
             options->timeout_ms, output);
    if (swvi_obstacle_allows_variables(obstacle) &&
        (swvi_preload(AGENT_FILE) || setenv(CATCH_VARIABLE, value, 1)))
        return SWVI_EXIT_FAILURE;
    execvp(program, arguments);
    error = errno;
    swvi_error("cannot run %s: %s", program, strerror(error));
    return error == ENOENT ? SWVI_EXIT_NOT_FOUND : SWVI_EXIT_CANNOT_RUN;
}

static int do_job(int (*job)(pid_t pid))
{
    struct swvi_wire_header header;
    if (fread(&header, sizeof header, 1, stdin) == 1 && header.magic == WIRE_MAGIC)
        return job((pid_t)header.pid);
    swvi_error("the input is not a crash report from this version of the library");
    return SWVI_EXIT_FAILURE;
}

int swvi_catch_main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], JOB_ADD_NAMES) == 0)
        return do_job(swvi_catch_add_names);
    if (argc == 2 && strcmp(argv[1], JOB_FIND_VMS) == 0)
        return do_job(swvi_catch_find_vms);
    if (argc == 2 && strcmp(argv[1], JOB_SERVE) == 0)
        return do_job(swvi_catch_serve);
    swv_crash_options options = {0};
    struct swvi_list debug_dirs = {0};
    for (int key; (key = swvi_next_option(&command, argc, argv)) != -1;) {
        if (key == 'o')
            options.path = optarg;
        else if (key == 's')
            options.dump_signal = parse_signal(optarg);
        else if (key == OPTION_TIMEOUT)
            options.timeout_ms = parse_timeout(optarg);
        else if (key == OPTION_DEBUG_DIR)
            swvi_list_add_folder(&debug_dirs, "--debug-dir", optarg);
        else if (key == OPTION_UNFOLD)
            options.flags |= SWV_CRASH_VM_INTERNALS;
        else
            options.flags |= key == OPTION_RAW ? SWV_CRASH_RAW_ONLY : SWV_CRASH_REPORT_FIRST;
    }
    if (optind == argc)
        swvi_usage_error("catch needs a command to run");
    swvi_export_debug_dirs(debug_dirs.items);
    return become(argv + optind, &options);
}
