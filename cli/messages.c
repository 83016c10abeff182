/* The command's own messages, which all go to stderr. */
#include "cli/cli.h"
#include "profile/text.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

static bool status_is_shown;

static bool is_terminal(FILE *stream)
{
    const char *term = getenv("TERM");
    return isatty(fileno(stream)) && !(term && strcmp(term, "dumb") == 0);
}

bool swvi_use_color(FILE *stream)
{
    const char *no_color = getenv("NO_COLOR");
    return !(no_color && *no_color) && is_terminal(stream);
}

__attribute__((format(printf, 1, 0))) static char *format_text(const char *format,
                                                               va_list arguments)
{
    char *raw;
    if (vasprintf(&raw, format, arguments) < 0)
        return NULL;
    char *text = swvi_printable(raw);
    free(raw);
    return text;
}

__attribute__((format(printf, 3, 0))) static void say(const char *color, const char *level,
                                                      const char *format, va_list arguments)
{
    char *text = format_text(format, arguments);
    bool colored = *color && swvi_use_color(stderr);
    swvi_status_clear();
    fprintf(stderr, "stackweave: %s%s%s%s\n", colored ? color : "", level, colored ? "\033[m" : "",
            text ? text : "out of memory");
    free(text);
}

void swvi_say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say("", "", format, arguments);
    va_end(arguments);
}

void swvi_warn(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say("\033[1;33m", "warning: ", format, arguments);
    va_end(arguments);
}

void swvi_error(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say("\033[1;31m", "error: ", format, arguments);
    va_end(arguments);
}

/* A background job's status line would overwrite the prompt, or under `stty tostop` stop the job.
 */
static bool in_background(void)
{
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    return foreground > 0 && foreground != getpgrp();
}

void swvi_status(const char *format, ...)
{
    if (!is_terminal(stderr) || in_background())
        return;
    va_list arguments;
    va_start(arguments, format);
    char *text = format_text(format, arguments);
    va_end(arguments);

    /* A line that wrapped could not be redrawn. */
    struct winsize window = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    int room = (window.ws_col > 20 ? window.ws_col : 80) - (int)sizeof "stackweave: ";
    /* The cursor goes back to the margin, so that a profiled program's output covers the line. */
    fprintf(stderr, "\r\033[Kstackweave: %.*s\r", room, text ? text : "");
    status_is_shown = true;
    free(text);
}

void swvi_status_clear(void)
{
    if (status_is_shown && !in_background())
        fputs("\r\033[K", stderr);
    status_is_shown = false;
}

int swvi_finish_stdout(void)
{
    if (fflush(stdout) == 0 && !ferror(stdout))
        return 0;
    swvi_error("cannot write to standard output: %s", strerror(errno));
    return SWVI_EXIT_FAILURE;
}
