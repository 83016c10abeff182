/* What the commands share: their entry points, option parsing and messages. */
#ifndef SWV_CLI_CLI_H
#define SWV_CLI_CLI_H

#include <getopt.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum {
    SWVI_EXIT_FAILURE = 1,
    SWVI_EXIT_USAGE = 2
};

/* argv[0] is the command's name. Each returns the exit status. */
int swvi_record_main(int argc, char **argv);
int swvi_report_main(int argc, char **argv);
int swvi_export_main(int argc, char **argv);
int swvi_diff_main(int argc, char **argv);
int swvi_catch_main(int argc, char **argv);
int swvi_dump_main(int argc, char **argv);
int swvi_doctor_main(int argc, char **argv);

struct swvi_option {
    const char *name;     /* without dashes; NULL ends a list */
    int key;              /* its short letter; 256 or more if it has none */
    const char *argument; /* its name in the help, or NULL if it takes none */
    const char *help;     /* may have several lines */
};

struct swvi_command {
    const char *name;
    const char *usage; /* what follows the name */
    const char *about;
    const struct swvi_option *options; /* at most 31; -h and --help are added */
    const char *examples;              /* whole lines, indented by two spaces */
    bool runs_a_command;               /* options end at the first other word */
};

/*
 * As getopt_long: the next option's key with optarg set, or -1 with the operands from optind on.
 * Exits after printing the help, or after an error that names the valid options.
 */
int swvi_next_option(const struct swvi_command *command, int argc, char **argv);

/* These exit with a usage error if the text is no such value. option is as typed: "--scan". */
uint64_t swvi_parse_count(const char *option, const char *text, uint64_t min, uint64_t max);
uint64_t swvi_parse_duration_ns(const char *option, const char *text); /* 1.5, 1.5s, 20ms, 2m, 1h */

#define SWVI_MAX_REPEATS 32

/* The values of an option that may be repeated. Ends with NULL. */
struct swvi_list {
    const char *items[SWVI_MAX_REPEATS + 1];
    size_t count;
};

/* These too exit with a usage error: if the list is full, or there is no such folder. */
void swvi_list_add(struct swvi_list *list, const char *option, const char *item);
void swvi_list_add_folder(struct swvi_list *list, const char *option, const char *path);

/* One line on stderr after "stackweave: ". Control characters and invalid UTF-8 are escaped. */
void swvi_say(const char *format, ...) __attribute__((format(printf, 1, 2)));
void swvi_warn(const char *format, ...) __attribute__((format(printf, 1, 2)));
void swvi_error(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* As swvi_error, then points to the command's help and exits with SWVI_EXIT_USAGE. */
_Noreturn void swvi_usage_error(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Redraws one line on stderr, if that is a terminal. Any message clears it. */
void swvi_status(const char *format, ...) __attribute__((format(printf, 1, 2)));
void swvi_status_clear(void);

/* Whether the stream is a terminal that shows colour, and NO_COLOR is unset or empty. */
bool swvi_use_color(FILE *stream);

/* Flushes stdout. Returns 0, or SWVI_EXIT_FAILURE after saying why not. */
int swvi_finish_stdout(void);

#endif
