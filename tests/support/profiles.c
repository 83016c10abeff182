#include "tests/support/profiles.h"

#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

long run_expecting(int status, const char *format, ...)
{
    char command[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(command, sizeof command, format, arguments);
    va_end(arguments);
    struct run run = run_command(WATCHDOG_SECONDS, "rm -f out.swv out.folded; %s", command);
    if (run.status != status)
        fail_msg("%s exited with %d, not %d:\n%s", command, run.status, status, run.err);
    long printed = strtol(run.out, NULL, 10);
    run_free(&run);
    return printed;
}

long sample_scenario(bool embedded, const char *scenario, int hz)
{
    return embedded ? run_expecting(0, "HZ=%d " EMBEDDING_HOST "%s", hz, scenario)
                    : run_expecting(0, RECORD "-F %d -- " PLAIN_HOST "%s", hz, scenario);
}

/*
 * A title gains an addition, as in "main [app]", if a namesake is in the profile. Whether a sample
 * has hit that namesake is chance, so patterns that ask for no addition are shown none.
 */
static void drop_additions(char *text)
{
    char *to = text;
    for (const char *from = text; *from;) {
        size_t length = strncmp(from, " [", 2) == 0 ? strcspn(from, "];\n") : 0;
        if (length && from[length] == ']')
            from += length + 1;
        else
            *to++ = *from++;
    }
    *to = 0;
}

long weight_of(const char *pattern)
{
    regex_t regex;
    assert_int_equal(regcomp(&regex, pattern, REG_EXTENDED | REG_NOSUB), 0);
    char *text = read_file("out.folded", NULL), *rest;
    if (!strstr(pattern, " \\["))
        drop_additions(text);
    long weight = 0;
    for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        char *space = strrchr(line, ' ');
        assert_non_null(space);
        *space = 0;
        if (regexec(&regex, line, 0, NULL, 0) == 0)
            weight += strtol(space + 1, NULL, 10);
    }
    free(text);
    regfree(&regex);
    return weight;
}

long noted_cpu(const char *name)
{
    char *text = read_file(name, NULL);
    long ms = strtol(text, NULL, 10);
    free(text);
    return ms;
}

bool report_holds(const char *options, const char *text)
{
    struct run run =
        run_command(WATCHDOG_SECONDS, STACKWEAVE_COMMAND " report %s out.swv", options);
    assert_int_equal(run.status, 0);
    bool holds = strstr(run.out, text);
    run_free(&run);
    return holds;
}
