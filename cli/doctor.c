/* stackweave doctor: what works here and for one program, and what to do about the rest. */
#include <argz.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/recovery.h"
#include "cli/calibrator.h"
#include "cli/cli.h"
#include "cli/preload.h"
#include "cli/program.h"
#include "cli/rare_calls.h"
#include "cli/record/listener.h"
#include "cli/unwind_survey.h"
#include "hosts/table.h"
#include "profile/text.h"
#include "runtime/sampler/perf_event.h"
#include "symbols/resolve.h"

#define INSPECT_SECONDS 10

enum {
    OPTION_DEBUG_DIR = 256
};

static const struct swvi_option option_list[] = {
    {"debug-dir", OPTION_DEBUG_DIR, "DIR", "look for debug files in DIR too; may be repeated"},
    {0}};

static const struct swvi_command command = {
    .name = "doctor",
    .usage = "[OPTION]... [PROGRAM]",
    .about =
        "Says which clocks work here. For a program or a shared library, also says which VMs are\n"
        "read and which modules lack unwind data or symbols. PROGRAM is loaded, but its main is\n"
        "not run.",
    .options = option_list,
    .examples = "  stackweave doctor\n"
                "  stackweave doctor lua5.4\n"
                "  stackweave doctor ./modules/mod_lua.so\n"};

enum verdict {
    GOOD,
    LIMITED,
    BAD,
    ADVICE
};

static bool found_bad;

__attribute__((format(printf, 2, 3))) static void finding(enum verdict verdict, const char *format,
                                                          ...)
{
    static const char *const words[] = {"ok", "note", "FAIL", ""};
    static const int colors[] = {32, 33, 31, 0};
    char text[2 * PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    char *printable = swvi_printable(text);
    if (swvi_use_color(stdout))
        printf("  \033[%dm%-4s\033[0m  ", colors[verdict], words[verdict]);
    else
        printf("  %-4s  ", words[verdict]);
    puts(printable ? printable : "?");
    free(printable);
    found_bad |= verdict == BAD;
}

static int timer_error(void)
{
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGURG};
    if (timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer))
        return errno;
    timer_delete(timer);
    return 0;
}

static void check_timer(const char *use)
{
    int error = timer_error();
    if (!error) {
        finding(GOOD, "CPU timers: %s", use);
        return;
    }
    finding(BAD, "CPU timers: %s", strerror(error));
    finding(ADVICE, error == EAGAIN ? "Raise the limit on pending signals: ulimit -i."
                                    : "Allow timer_create in the sandbox's filter.");
}

/* Returns 0, an errno value, or EPERM if a seccomp filter would kill for the call. */
static int try_perf(void)
{
    struct perf_event_attr event = swvi_perf_event(NS_PER_MS);
    if (!swvi_survives_call(SYS_perf_event_open))
        return EPERM;
    long fd = syscall(SYS_perf_event_open, &event, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    return fd < 0 ? errno : close((int)fd);
}

static void check_perf(long tick_hz)
{
    int error = try_perf();
    if (!error) {
        finding(GOOD, "perf events: up to %d Hz%s", SWV_MAX_HZ,
                swvi_thread_is_filtered() ? " for record; none embedded, under this seccomp filter"
                                          : "");
        return;
    }
    finding(LIMITED, "perf events: %s; above %ld Hz, samples weigh more but come no oftener",
            strerror(error), tick_hz);
    finding(ADVICE, error == EACCES ? "As root: sysctl kernel.perf_event_paranoid=2"
                    : error == EINVAL
                        ? "They need Linux 5.13 or later."
                        : "Allow perf_event_open; in a container, add the capability PERFMON.");
}

static void check_waits(void)
{
    if (access("/proc/self/syscall", R_OK) == 0)
        finding(GOOD, "blocked threads: /proc shows where they wait, for record --wall");
    else
        finding(LIMITED,
                "blocked threads: record --wall gets no stacks for them: /proc/self/syscall: %s",
                strerror(errno));
}

static void check_clocks(void)
{
    struct timespec tick = {0};
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    long tick_hz = tick.tv_nsec ? (1000000000 + tick.tv_nsec / 2) / tick.tv_nsec : 0;
    char use[96];
    snprintf(use, sizeof use, "user and system time, up to the kernel's tick of %ld Hz", tick_hz);
    puts("Clocks");
    check_timer(use);
    check_perf(tick_hz);
    check_waits();
}

static void check_decoder(void)
{
    int error = swv_decoder_load();
    puts("Code with no unwind data");
    if (!error) {
        finding(GOOD, "Zydis: callers are derived from the instructions");
        return;
    }
    finding(LIMITED, "%s, so only frame pointers lead through such code",
            error == -ENOSYS ? "this build cannot derive callers" : "Zydis is not installed");
    if (error != -ENOSYS)
        finding(ADVICE, "Install Zydis 4; on Debian 12, the package libzydis4.0.");
}

static void report_vm(const struct swvi_finding *vm)
{
    const char *in = *vm->file ? " in " : "", *advice = swvi_hosts[vm->host]->if_refused;
    if (vm->result == 0) {
        finding(GOOD, "%s is recognised%s%s", vm->name, in, vm->file);
    } else if (vm->result == -ENOSYS) {
        finding(LIMITED, "%s%s%s is not supported, so only its native frames show", vm->name, in,
                vm->file);
    } else {
        finding(BAD, "%s%s%s is refused: %s", vm->name, in, vm->file, vm->reason);
        finding(ADVICE, "Native frames still show. %s", advice ? advice : "");
    }
}

static void report_no_vm(void)
{
    finding(LIMITED, "no VM that we know is loaded at the start; VMs that register themselves "
                     "still show");
    finding(ADVICE, "One that is loaded later is found then; try doctor on its library.");
    for (size_t row = 0; row < swvi_host_count; row++)
        if (swvi_hosts[row]->if_suspected)
            finding(ADVICE, "%s", swvi_hosts[row]->if_suspected);
}

/* Returns whether it lacks anything. */
static bool check_module(swv_resolver *resolver, const char *path)
{
    struct swvi_file_report report;
    int error = swvi_file_inspect(resolver, path, &report);
    if (error)
        finding(LIMITED, "%s: %s", path, strerror(-error));
    else if (report.debug_info)
        finding(GOOD, "%s: names, lines and inlined calls%s%s", path,
                report.debug_path ? ", from " : "", report.debug_path ? report.debug_path : "");
    else if (report.symbols)
        finding(LIMITED, "%s: names, but no lines or inlined calls", path);
    else
        finding(LIMITED, "%s: no symbols; what it does not export shows as offsets", path);
    return !error && !report.debug_info;
}

static void advise_on_symbols(void)
{
    finding(ADVICE,
            "Build with -g and do not strip, or install the -dbgsym or -debuginfo package;");
    finding(ADVICE,
            "or give record --debug-dir DIR, or --debuginfod. Scripts' frames need none of these.");
}

struct libraries {
    char *paths;
    size_t size;
};

/* Returns how many VMs it reported, or 1 if it could not look. */
static size_t report_vms_in(const char *path)
{
    struct swvi_calibrator calibrator;
    int error = swvi_calibrator_start(&calibrator, path, 0);
    swvi_calibrator_wait(&calibrator);
    size_t count = calibrator.count;
    for (size_t i = 0; i < count; i++)
        report_vm(&calibrator.vms[i].finding);
    swvi_calibrator_release(&calibrator);
    if (error)
        finding(BAD, "cannot look for a VM in %s: %s", path, strerror(-error));
    return error ? 1 : count;
}

/* The agent has looked only at what libraries export, so the others' files are examined here. */
static void report_vms(const struct swvi_first_vms *vms, struct libraries libraries)
{
    size_t count = vms->count;
    puts("VM");
    for (size_t i = 0; i < vms->count; i++)
        report_vm(&vms->found[i]);
    for (char *path = NULL; (path = argz_next(libraries.paths, libraries.size, path));) {
        bool reported = false;
        for (size_t i = 0; i < vms->count; i++)
            reported |=
                strncmp(basename(path), vms->found[i].file, sizeof vms->found[i].file - 1) == 0;
        count += reported ? 0 : report_vms_in(path);
    }
    if (!count)
        report_no_vm();
}

/* The paths that follow the hello, less those of the agent and the vDSO, as an argz vector. */
static struct libraries read_libraries(FILE *paths)
{
    struct libraries libraries = {0};
    char *path = NULL;
    for (size_t size = 0; getdelim(&path, &size, 0, paths) > 0;)
        if (strchr(path, '/') && strcmp(basename(path), AGENT_FILE) != 0)
            argz_add(&libraries.paths, &libraries.size, path);
    free(path);
    return libraries;
}

/* Returns whether much of it cannot be unwound. */
static bool check_unwinding(const char *path)
{
    /* The C library's start-up files bring this much, and have no unwind data. */
    const uint64_t start_up_bytes = 320;
    struct swvi_unwind_survey survey;
    if (!swvi_unwind_survey(path, &survey))
        return false; /* the check of its symbols says why */
    char sources[PATH_MAX + 64];
    snprintf(sources, sizeof sources, "%s%s%s%s%s", survey.has_eh_frame ? ".eh_frame" : "",
             survey.has_eh_frame && survey.has_debug_frame ? " and " : "",
             survey.has_debug_frame ? ".debug_frame" : "",
             survey.has_debug_frame && *survey.debug_path ? ", from " : "",
             survey.has_debug_frame ? survey.debug_path : "");
    uint64_t lacking = survey.undescribed_bytes > start_up_bytes ? survey.undescribed_bytes : 0;
    unsigned percent =
        lacking ? (unsigned)(100.0 * (double)lacking / (double)survey.code_bytes) : 0;
    if (survey.is_go)
        finding(GOOD, "%s: unwound by Go's frame pointers%s%s", path, *sources ? " and " : "",
                sources);
    else if (!*sources)
        finding(LIMITED, "%s: no unwind data", path);
    else if (percent)
        finding(LIMITED, "%s: no unwind data for %u%% of its code; the rest is unwound by %s", path,
                percent, sources);
    else if (lacking) /* a little assembly may be where all the time goes */
        finding(GOOD, "%s: unwound by %s, but for %" PRIu64 " bytes of its code", path, sources,
                lacking);
    else
        finding(GOOD, "%s: unwound by %s", path, sources);
    if (survey.debug_frame_is_unreadable)
        finding(ADVICE, "Its .debug_frame is damaged, or is larger than 256 MB.");
    return !survey.is_go && (!*sources || percent);
}

static void check_unwind_data(const char *program, struct libraries libraries)
{
    puts("Unwinding");
    bool lacking = check_unwinding(program);
    for (char *path = NULL; (path = argz_next(libraries.paths, libraries.size, path));)
        lacking |= check_unwinding(path);
    if (lacking)
        finding(ADVICE, "Stacks may be cut in such code. Build it with "
                        "-fasynchronous-unwind-tables, or install its debug file.");
}

static void check_modules(swv_resolver *resolver, const char *program, struct libraries libraries)
{
    check_unwind_data(program, libraries);
    puts("Symbols");
    bool lacking = check_module(resolver, program);
    for (char *path = NULL; (path = argz_next(libraries.paths, libraries.size, path));)
        lacking |= check_module(resolver, path);
    if (lacking)
        advise_on_symbols();
}

static _Noreturn void run_for_inspection(const char *program, int answer)
{
    int null = open("/dev/null", O_RDWR);
    dup2(null, STDIN_FILENO);
    dup2(null, STDOUT_FILENO);
    char number[16];
    snprintf(number, sizeof number, "%d", dup(answer));
    setenv(INSPECT_VARIABLE, number, 1);
    alarm(INSPECT_SECONDS);
    execl(program, program, (char *)NULL);
    _exit(SWVI_EXIT_CANNOT_RUN);
}

static void check_program(swv_resolver *resolver, const char *program)
{
    int ends[2];
    fflush(stdout);
    pid_t child = pipe2(ends, O_CLOEXEC) ? -1 : fork();
    if (child == 0)
        run_for_inspection(program, ends[1]);
    if (child < 0) {
        finding(BAD, "cannot start %s: %s", program, strerror(errno));
        return;
    }
    close(ends[1]);
    FILE *answer = fdopen(ends[0], "r");
    struct swvi_hello hello;
    if (answer && fread(&hello, sizeof hello, 1, answer) == 1 &&
        hello.version == PROTOCOL_VERSION) {
        swvi_hello_tidy(&hello);
        struct libraries libraries = read_libraries(answer);
        report_vms(&hello.vms, libraries);
        check_modules(resolver, program, libraries);
        free(libraries.paths);
    } else {
        finding(BAD, "%s ended before the agent was loaded; see whether it runs by itself",
                program);
    }
    if (answer)
        fclose(answer);
    waitpid(child, NULL, 0);
}

static void check_library(swv_resolver *resolver, const char *path)
{
    puts("VM");
    if (!report_vms_in(path))
        finding(LIMITED, "it holds no VM that we know");
    check_modules(resolver, path, (struct libraries){0});
}

static bool names_library(const char *name, char path[PATH_MAX])
{
    const char *ending = strstr(basename(name), ".so");
    return ending && (!ending[3] || ending[3] == '.') && realpath(name, path);
}

static void report_script(const char *script, const char *interpreter)
{
    puts("Program");
    finding(LIMITED, "%s is a script, so this is about its interpreter, %s", script, interpreter);
    finding(ADVICE, "If it starts another program, as pyenv's shims do, try doctor on that one.");
}

/* Replaces a script with its interpreter. Returns 0, or an exit status after saying why not. */
static int find_program(const char *name, char path[PATH_MAX])
{
    struct swvi_obstacle obstacle;
    int status = swvi_program_find(name, path, &obstacle);
    if (!status && swvi_program_interpreter(path)) {
        status = swvi_program_find(strdupa(path), path, &obstacle);
        if (!status)
            report_script(name, path);
    }
    if (status || obstacle.kind == OBSTACLE_NONE)
        return status;
    swvi_error("'%s' cannot be sampled: %s", path, swvi_obstacle_text(obstacle));
    return SWVI_EXIT_FAILURE;
}

static int check_target(const char *name, const struct swvi_list *debug_dirs)
{
    char path[PATH_MAX];
    bool library = names_library(name, path);
    fflush(stdout);
    int status = library ? 0 : find_program(name, path);
    if (!status)
        status = swvi_preload(AGENT_FILE);
    swvi_export_debug_dirs(debug_dirs->items);
    swv_resolver_options options = {.size = sizeof options, .debug_dirs = debug_dirs->items};
    swv_resolver *resolver;
    if (status || swv_resolver_create(&options, &resolver))
        return SWVI_EXIT_FAILURE;
    if (library)
        check_library(resolver, path);
    else
        check_program(resolver, path);
    swv_resolver_destroy(resolver);
    return 0;
}

int swvi_doctor_main(int argc, char **argv)
{
    struct swvi_list debug_dirs = {0};
    while (swvi_next_option(&command, argc, argv) != -1)
        swvi_list_add_folder(&debug_dirs, "--debug-dir", optarg);
    if (argc - optind > 1)
        swvi_usage_error("doctor takes one program, without its arguments");
    check_clocks();
    check_decoder();
    int status = optind < argc ? check_target(argv[optind], &debug_dirs) : 0;
    return swvi_finish_stdout() || status || found_bad ? SWVI_EXIT_FAILURE : 0;
}
