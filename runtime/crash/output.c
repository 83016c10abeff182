#include "runtime/crash/output.h"

#include <errno.h>
#include <poll.h>

#include "base/printable.h"
#include "runtime/crash/system.h"

static void add_char(struct swvi_line *line, char c)
{
    if (line->length < sizeof line->text - 1)
        line->text[line->length++] = c;
    line->text[line->length] = '\0';
}

void swvi_line_add(struct swvi_line *line, const char *text)
{
    while (*text) {
        size_t length = swvi_printable_length((const unsigned char *)text);
        if (!length) {
            add_char(line, '?');
            text++;
        }
        for (; length; length--)
            add_char(line, *text++);
    }
}

static void add_number(struct swvi_line *line, uint64_t number, unsigned base, int min_digits)
{
    char digits[20];
    int count = 0;
    for (; number || count < min_digits; number /= base)
        digits[count++] = "0123456789abcdef"[number % base];
    while (count)
        add_char(line, digits[--count]);
}

void swvi_line_decimal(struct swvi_line *line, uint64_t number)
{
    add_number(line, number, 10, 1);
}

void swvi_line_hex(struct swvi_line *line, uint64_t number, int min_digits)
{
    swvi_line_add(line, "0x");
    add_number(line, number, 16, min_digits);
}

void swvi_line_pad(struct swvi_line *line, size_t column)
{
    do
        add_char(line, ' ');
    while (line->length < column);
}

static bool await_room(struct swvi_output *output)
{
    struct pollfd wanted = {.fd = output->fd, .events = POLLOUT};
    struct timespec left = swvi_from_ns(output->patience_ms * NS_PER_MS);
    long ready = SYSTEM(ppoll, &wanted, 1, &left);
    output->patience_ms = (swvi_to_ns(left) + NS_PER_MS - 1) / NS_PER_MS;
    return ready != 0;
}

/* The host must not get a SIGPIPE or SIGXFSZ for our write. */
static void discard_signal(int number)
{
    uint64_t set = SIGNAL_BIT(number);
    SYSTEM(rt_sigtimedwait, &set, NULL, &(struct timespec){0}, sizeof set);
}

void swvi_output_line(struct swvi_output *output, struct swvi_line *line)
{
    line->text[line->length++] = '\n';
    for (size_t done = 0; done < line->length && !output->error;) {
        long written = await_room(output)
                           ? SYSTEM(write, output->fd, line->text + done, line->length - done)
                           : -ETIMEDOUT;
        if (written == -EAGAIN && output->patience_ms)
            output->patience_ms--;
        else if (written > 0)
            done += (size_t)written;
        else
            output->error = written ? (int)written : -EIO;
        if (written == -EPIPE || written == -EFBIG)
            discard_signal(written == -EPIPE ? SIGPIPE : SIGXFSZ);
    }
    line->length = 0;
    line->text[0] = '\0';
}
