#include "cli/layout.h"

#include "cli/cli.h"

#include <stdlib.h>
#include <sys/ioctl.h>

enum {
    WIDTH_IN_FILE = 160
};

/* The width that $COLUMNS or the terminal gives, or 0. */
static unsigned known_width(FILE *stream)
{
    const char *text = getenv("COLUMNS");
    char *end = NULL;
    long columns = text ? strtol(text, &end, 10) : 0;
    if (columns > 0 && columns <= UINT16_MAX && !*end)
        return (unsigned)columns;
    struct winsize size;
    return ioctl(fileno(stream), TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}

void swvi_report_to(struct report_options *options, FILE *stream, bool full_names)
{
    unsigned width = known_width(stream);
    options->stream = stream;
    options->color = swvi_use_color(stream);
    options->keeps_columns = !width;
    options->width = full_names ? 0 : width ? width : WIDTH_IN_FILE;
}
