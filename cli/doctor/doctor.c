/* stackweave doctor: what works here and for one program, and what to do about the rest. */
#include <argz.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/doctor/checks.h"
#include "cli/doctor/say.h"
#include "cli/preload.h"
#include "cli/program.h"
#include "cli/record/listener.h"
#include "symbols/resolve.h"

#define INSPECT_SECONDS 10

enum {
    OPTION_DEBUG_DIR = 256,
    OPTION_DEBUGINFOD
};

static const struct swvi_option option_list[] = {
    {"debug-dir", OPTION_DEBUG_DIR, "DIR", "look for debug files in DIR too; may be repeated"},
    {"debuginfod", OPTION_DEBUGINFOD, NULL, "ask $DEBUGINFOD_URLS for missing debug files"},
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

/* The program, and then the paths that follow the hello, less those of the agent and the vDSO. */
static struct swvi_paths read_binaries(const char *program, FILE *paths)
{
    struct swvi_paths binaries = {0};
    char *path = NULL;
    argz_add(&binaries.text, &binaries.size, program);
    for (size_t size = 0; getdelim(&path, &size, 0, paths) > 0;)
        if (strchr(path, '/') && strcmp(basename(path), AGENT_FILE) != 0)
            argz_add(&binaries.text, &binaries.size, path);
    free(path);
    return binaries;
}

/* With --debuginfod, this puts its debug file where the search for a VM's symbols will find it. */
static void fetch_debug_file(swv_resolver *resolver, const char *path)
{
    struct swvi_file_report report;
    swvi_file_inspect(resolver, path, &report);
}

static void check_binaries(swv_resolver *resolver, const struct swvi_first_vms *first,
                           struct swvi_paths binaries)
{
    for (char *path = NULL; (path = argz_next(binaries.text, binaries.size, path));)
        fetch_debug_file(resolver, path);
    swvi_doctor_check_vms(first, binaries);
    swvi_doctor_check_modules(resolver, binaries);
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
    fetch_debug_file(resolver, program);
    fflush(stdout);
    pid_t child = pipe2(ends, O_CLOEXEC) ? -1 : fork();
    if (child == 0)
        run_for_inspection(program, ends[1]);
    if (child < 0) {
        swvi_doctor_say(BAD, "cannot start %s: %s", program, strerror(errno));
        return;
    }
    close(ends[1]);
    FILE *answer = fdopen(ends[0], "r");
    struct swvi_hello hello;
    if (answer && fread(&hello, sizeof hello, 1, answer) == 1 &&
        hello.version == PROTOCOL_VERSION) {
        swvi_hello_tidy(&hello);
        struct swvi_paths binaries = read_binaries(program, answer);
        check_binaries(resolver, &hello.vms, binaries);
        free(binaries.text);
    } else {
        swvi_doctor_say(BAD, "%s ended before the agent was loaded; see whether it runs by itself",
                        program);
    }
    if (answer)
        fclose(answer);
    waitpid(child, NULL, 0);
}

static bool names_library(const char *name, char path[PATH_MAX])
{
    const char *ending = strstr(basename(name), ".so");
    return ending && (!ending[3] || ending[3] == '.') && realpath(name, path);
}

static void report_script(const char *script, const char *interpreter)
{
    puts("Program");
    swvi_doctor_say(LIMITED, "%s is a script, so this is about its interpreter, %s", script,
                    interpreter);
    swvi_doctor_say(ADVICE,
                    "If it starts another program, as pyenv's shims do, try doctor on that one.");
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

static void warn(const char *message, void *user)
{
    (void)user;
    swvi_warn("%s", message);
}

static int check_target(const char *name, const struct swvi_list *debug_dirs, uint32_t flags)
{
    char path[PATH_MAX];
    bool library = names_library(name, path);
    fflush(stdout);
    int status = library ? 0 : find_program(name, path);
    if (!status)
        status = swvi_preload(AGENT_FILE);
    swvi_export_debug_dirs(debug_dirs->items);
    swv_resolver_options options = {
        .size = sizeof options, .flags = flags, .debug_dirs = debug_dirs->items, .warn = warn};
    swv_resolver *resolver;
    if (status || swv_resolver_create(&options, &resolver))
        return SWVI_EXIT_FAILURE;
    if (library)
        check_binaries(resolver, NULL, (struct swvi_paths){path, strlen(path) + 1});
    else
        check_program(resolver, path);
    swv_resolver_destroy(resolver);
    return 0;
}

int swvi_doctor_main(int argc, char **argv)
{
    struct swvi_list debug_dirs = {0};
    uint32_t flags = 0;
    for (int key; (key = swvi_next_option(&command, argc, argv)) != -1;) {
        if (key == OPTION_DEBUG_DIR)
            swvi_list_add_folder(&debug_dirs, "--debug-dir", optarg);
        else
            flags = SWV_RESOLVE_DEBUGINFOD;
    }
    if (argc - optind > 1)
        swvi_usage_error("doctor takes one program, without its arguments");
    swvi_doctor_check_machine();
    int status = optind < argc ? check_target(argv[optind], &debug_dirs, flags) : 0;
    return swvi_finish_stdout() || status || swvi_doctor_found_fault() ? SWVI_EXIT_FAILURE : 0;
}
