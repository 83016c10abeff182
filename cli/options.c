/* Parsing options. Each command has one table, from which its help and its errors are made too. */
#include "base/util.h"
#include "cli/cli.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
    MAX_OPTIONS = 32,
    FIRST_LONG_KEY = 256,
    HELP_COLUMN = 26
};

static const struct swvi_option help_option = {"help", 'h', NULL, "show this help"};
static const struct swvi_command *current;

/* The command's options, then --help, then NULL. */
static const struct swvi_option *option_at(size_t index)
{
    size_t count = 0;
    while (current->options && current->options[count].name && count < MAX_OPTIONS - 1)
        count++;
    if (index < count)
        return &current->options[index];
    return index == count ? &help_option : NULL;
}

static void print_option(const struct swvi_option *option)
{
    int column = option->key < FIRST_LONG_KEY ? printf("  -%c, ", option->key) : printf("      ");
    column += printf("--%s", option->name);
    if (option->argument)
        column += printf(" %s", option->argument);
    for (const char *line = option->help; *line; column = 0) {
        int length = (int)strcspn(line, "\n");
        printf("%*s%.*s\n", column < HELP_COLUMN - 1 ? HELP_COLUMN - column : 2, "", length, line);
        line += length + (line[length] == '\n');
    }
}

static void print_help(void)
{
    printf("Usage: stackweave %s %s\n\n%s\n\nOptions:\n", current->name, current->usage,
           current->about);
    for (size_t i = 0; option_at(i); i++)
        print_option(option_at(i));
    if (current->examples)
        printf("\nExamples:\n%s", current->examples);
}

void swvi_usage_error(const char *format, ...)
{
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    swvi_error("%s", text);
    fprintf(stderr, "See 'stackweave %s%s--help'.\n", current ? current->name : "",
            current ? " " : "");
    exit(SWVI_EXIT_USAGE);
}

static _Noreturn void refuse_option(const char *word, bool lacks_value)
{
    char valid[1024] = "";
    size_t used = 0;
    const struct swvi_option *option;
    for (size_t i = 0; (option = option_at(i)) && used < sizeof valid; i++) {
        if (option->key == optopt)
            swvi_usage_error("--%s %s", option->name,
                             lacks_value ? "needs a value" : "takes no value");
        used += snprintf(valid + used, sizeof valid - used, "%s--%s", i ? ", " : "", option->name);
    }
    char letter[] = {'-', (char)optopt, '\0'};
    swvi_usage_error("unknown option '%s'; the options of %s are %s", optopt ? letter : word,
                     current->name, valid);
}

int swvi_next_option(const struct swvi_command *command, int argc, char **argv)
{
    current = command;
    struct option words[MAX_OPTIONS + 1] = {0};
    char letters[2 * MAX_OPTIONS + 3] = "";
    char *end = stpcpy(letters, command->runs_a_command ? "+:" : ":");
    const struct swvi_option *option;
    for (size_t i = 0; (option = option_at(i)); i++) {
        words[i] = (struct option){option->name, option->argument != NULL, NULL, option->key};
        if (option->key < FIRST_LONG_KEY)
            end += sprintf(end, "%c%s", option->key, option->argument ? ":" : "");
    }

    int key = getopt_long(argc, argv, letters, words, NULL);
    if (key == '?' || key == ':')
        refuse_option(argv[optind - 1], key == ':');
    if (key == help_option.key) {
        print_help();
        exit(swvi_finish_stdout());
    }
    return key;
}

uint64_t swvi_parse_count(const char *option, const char *text, uint64_t min, uint64_t max)
{
    char *end;
    errno = 0;
    uint64_t value = strtoull(text, &end, 10);
    if (!isdigit((unsigned char)*text) || *end || errno || value < min || value > max)
        swvi_usage_error("%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'",
                         option, min, max, text);
    return value;
}

uint64_t swvi_parse_duration_ns(const char *option, const char *text)
{
    static const struct {
        const char *name;
        double ns;
    } units[] = {{"", 1e9}, {"us", 1e3}, {"ms", 1e6}, {"s", 1e9}, {"m", 60e9}, {"h", 3600e9}};

    char *end;
    double value = strtod(text, &end);
    for (size_t i = 0; i < ARRAY_LENGTH(units) && end != text; i++) {
        double ns = value * units[i].ns + 0.5;
        if (strcmp(end, units[i].name) == 0 && value >= 0 && ns < 0x1p62)
            return (uint64_t)ns;
    }
    swvi_usage_error("%s takes a time such as 2.5s, 300ms, 10m or 1h, not '%s'", option, text);
}

void swvi_list_add(struct swvi_list *list, const char *option, const char *item)
{
    if (list->count == SWVI_MAX_REPEATS)
        swvi_usage_error("%s can be given at most %d times", option, SWVI_MAX_REPEATS);
    list->items[list->count++] = item;
}

void swvi_list_add_folder(struct swvi_list *list, const char *option, const char *path)
{
    struct stat status;
    int error = stat(path, &status) ? errno : S_ISDIR(status.st_mode) ? 0 : ENOTDIR;
    if (error)
        swvi_usage_error("%s %s: %s", option, path, strerror(error));
    swvi_list_add(list, option, path);
}
