#include "profile/report/source_text.h"

#include "base/clock.h"
#include "profile/source_file.h"
#include "profile/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

static bool is_record_of(const struct names *names, uint32_t function, uint32_t routine,
                         uint32_t source)
{
    uint32_t own = names->text_of[function_at(names->profile, function)->source];
    uint32_t file = swvi_names_script_source(names, source);
    return names->routine_of[function] == routine &&
           (own == source || (file && file == swvi_names_script_source(names, own)));
}

/* What the records of a function say of its file. */
struct recorded {
    const struct function *function; /* one with a path, if any has */
    bool is_newer, has_varied;
};

static struct recorded find_recorded(const struct names *names, uint32_t routine, uint32_t source)
{
    struct recorded found = {.function = function_at(names->profile, 0)};
    for (uint32_t i = 1; i < count_of(names->profile, FUNCTIONS); i++) {
        const struct function *function = function_at(names->profile, i);
        if (!is_record_of(names, i, routine, source))
            continue;
        if (!found.function->path)
            found.function = function;
        found.is_newer |= function->is_text_newer;
        found.has_varied |= function->path && function->text_crc != found.function->text_crc;
    }
    return found;
}

/* A tree of sources may have been moved or copied, so each end of the path is tried from here. */
static void read_checked(struct source_text *text, const char **path, uint32_t crc,
                         struct stat *status)
{
    for (const char *tail = *path; tail; tail = strchr(tail, '/') ? strchr(tail, '/') + 1 : NULL) {
        char *bytes = swvi_source_file_read(tail, status);
        if (bytes && swvi_source_file_crc(bytes, status) == crc) {
            *text = (struct source_text){.state = TEXT_SAME, .bytes = bytes};
            *path = tail;
            return;
        }
        if (tail == *path)
            *text = (struct source_text){bytes ? TEXT_CHANGED : TEXT_UNREADABLE, .cause = errno};
        free(bytes);
    }
}

static void read_unchecked(struct source_text *text, const char *path, uint64_t start_unix_ns,
                           struct stat *status)
{
    text->bytes = swvi_source_file_read(path, status);
    text->cause = errno;
    text->state = !text->bytes                                  ? TEXT_UNREADABLE
                  : swvi_to_ns(status->st_mtim) > start_unix_ns ? TEXT_MODIFIED
                                                                : TEXT_UNCHECKED;
}

static void split_lines(struct source_text *text, size_t size, int *error)
{
    char *end = text->bytes + size;
    size_t count = 1;
    for (const char *at = text->bytes; at < end; at++)
        count += *at == '\n';
    text->lines = swvi_zeroed(count + 1, sizeof *text->lines, error);
    for (char *line = text->bytes, *next; text->lines && line < end; line = next + 1) {
        next = memchr(line, '\n', (size_t)(end - line));
        next = next ? next : end;
        char *last = next;
        while (last > line && isspace((unsigned char)last[-1]))
            last--;
        *last = '\0';
        text->lines[++text->line_count] = line;
    }
}

struct source_text swvi_source_text_read(struct names *names, uint32_t routine, uint32_t source)
{
    struct recorded recorded = find_recorded(names, routine, source);
    const struct function *function = recorded.function;
    const char *path = string_at(names->profile, function->path ?: function->source);
    struct source_text text = {.state = TEXT_NO_FILE};
    struct stat status;
    if (function->path)
        read_checked(&text, &path, function->text_crc, &status);
    else if (swvi_may_be_path(path, function->flags, routine_at(names, routine)->is_script))
        read_unchecked(&text, path, names->profile->run.start_unix_ns, &status);
    if (text.state == TEXT_SAME && (recorded.is_newer || recorded.has_varied))
        text.state = TEXT_NEWER;
    if (text.bytes)
        split_lines(&text, (size_t)status.st_size, names->error);
    char *shown = swvi_printable(path);
    if (shown)
        text.path = swvi_names_format(names, "%s", shown);
    else
        *names->error = -ENOMEM;
    free(shown);
    return text;
}

void swvi_source_text_free(struct source_text *text)
{
    free(text->bytes);
    free(text->lines);
}

static const char *skip_indentation(const char *line)
{
    return line + strspn(line, " \t");
}

/* In columns. */
static size_t indentation(const char *line)
{
    size_t columns = 0;
    for (; *line == ' ' || *line == '\t'; line++)
        columns += *line == ' ' ? 1 : TAB_COLUMNS - columns % TAB_COLUMNS;
    return columns;
}

static bool is_closing(const char *line)
{
    line = skip_indentation(line);
    bool is_end = strncmp(line, "end", 3) == 0 &&
                  (!line[3] || strchr(",;)}", line[3]) || strncmp(line + 3, " --", 3) == 0);
    return *line == '}' || is_end;
}

/* Whether the body begins with a brace at the end of a line of the function's own depth. */
static bool opens_with_brace(const struct source_text *text, uint32_t first, uint32_t known)
{
    size_t depth = indentation(text->lines[first]);
    for (uint32_t number = first; number <= known + 1 && number <= text->line_count; number++) {
        const char *line = text->lines[number], *end = line + strlen(line);
        if (end > line && end[-1] == '{' && indentation(line) == depth &&
            (number <= known || *skip_indentation(line) == '{'))
            return true;
    }
    return false;
}

uint32_t swvi_source_text_find_end(const struct source_text *text, uint32_t first, uint32_t known)
{
    if (known >= text->line_count)
        return known;
    size_t depth = indentation(text->lines[first]);
    if (indentation(text->lines[known]) == depth && is_closing(text->lines[known]))
        return known;
    bool has_braces = opens_with_brace(text, first, known);
    uint32_t end = known;
    for (uint32_t number = known + 1; number <= text->line_count; number++) {
        const char *line = text->lines[number];
        size_t own = indentation(line);
        if (own > depth)
            end = number;
        else if (own == depth && is_closing(line))
            return number;
        /* Comments, directives and labels may stand at the margin within a function. */
        else if (*line && *skip_indentation(line) != '#' && (!has_braces || is_closing(line)))
            break;
    }
    return end;
}
