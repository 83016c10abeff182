/* The stackweave command: picks a subcommand. */
#include "base/util.h"
#include "cli/cli.h"
#include "cli/watchdog.h"

#include <stackweave/common.h>

#include <signal.h>
#include <string.h>

static const struct {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *about;
} commands[] = {
    {"record", swvi_record_main, "sample the stacks of a program, or of a running process"},

    {"report", swvi_report_main, "show where a recording's time went"},
    {"export", swvi_export_main, "convert a recording to a flame graph, or for a viewer"},
    {"diff", swvi_diff_main, "show what got slower and faster between two recordings"},

    {"catch", swvi_catch_main, "run a program, and print its woven stack if it crashes"},
    {"dump", swvi_dump_main, "print the woven stack of each thread of a running process"},

    {"doctor", swvi_doctor_main, "check clocks, VMs and symbols, and say what to do"},
};

static void print_help(FILE *stream)
{
    fputs("Usage: stackweave COMMAND [OPTION]...\n\n"
          "Profiles programs, with native, interpreter and JIT frames in one stack.\n\n"
          "Commands:\n",
          stream);
    for (size_t i = 0; i < ARRAY_LENGTH(commands); i++)
        fprintf(stream, "  %-8s %s\n", commands[i].name, commands[i].about);
    fputs("\nOptions:\n"
          "  -h, --help     show this help; after a command, show its options\n"
          "  -V, --version  show the version\n\n"
          "Examples:\n"
          "  stackweave record -o app.swv -- lua app.lua\n"
          "  stackweave report app.swv\n"
          "  stackweave export app.swv -o app.html\n",
          stream);
}

static int run_command(int argc, char **argv)
{
    char valid[128] = "", *end = valid;
    for (size_t i = 0; i < ARRAY_LENGTH(commands); i++) {
        if (strcmp(argv[0], commands[i].name) == 0)
            return commands[i].run(argc, argv);
        end = stpcpy(stpcpy(end, i ? ", " : ""), commands[i].name);
    }
    swvi_usage_error("unknown command '%s'; the commands are %s", argv[0], valid);
}

static void do_nothing(int signal)
{
    (void)signal;
}

/*
 * Makes a file size limit an error from write, like a full disk. A handler, unlike SIG_IGN, is not
 * passed on to the programs that we run.
 */
static void survive_file_size_limit(void)
{
    if (signal(SIGXFSZ, do_nothing) == SIG_IGN)
        signal(SIGXFSZ, SIG_IGN);
}

int main(int argc, char **argv)
{
    survive_file_size_limit();
    swvi_watchdog_install();
    if (argc < 2) {
        print_help(stderr);
        return SWVI_EXIT_USAGE;
    }
    const char *word = argv[1];
    if (strcmp(word, "help") == 0 && argc > 2)
        return run_command(2, (char *[]){argv[2], "--help", NULL});
    if (strcmp(word, "help") == 0 || strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0)
        print_help(stdout);
    else if (strcmp(word, "--version") == 0 || strcmp(word, "-V") == 0)
        printf("stackweave %s\n", swv_version());
    else if (*word == '-')
        swvi_usage_error("unknown option '%s'; before a command there are --help, --version", word);
    else
        return run_command(argc - 1, argv + 1);
    return swvi_finish_stdout();
}
