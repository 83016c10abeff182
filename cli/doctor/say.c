#include "cli/doctor/say.h"

#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>

#include "cli/cli.h"
#include "profile/text.h"

static bool found_bad;

void swvi_doctor_say(enum verdict verdict, const char *format, ...)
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

bool swvi_doctor_found_fault(void)
{
    return found_bad;
}
