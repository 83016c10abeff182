#include "hosts/lua/puc/text.h"

#define MAX_TEXT (256 * 1024)
#define KEYWORD "function"
#define KEYWORD_LENGTH (sizeof KEYWORD - 1)

static bool is_word(char c)
{
    return c == '_' || (c >= '0' && c <= '9') || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z');
}

static bool is_path(char c)
{
    return is_word(c) || c == '.' || c == ':';
}

static bool is_blank(char c)
{
    return c == ' ' || c == '\t';
}

/* Fails for a line that does not fit, as its unseen part may define another function. */
static bool read_line(const struct reader *reader, struct string text, int number, char *line,
                      size_t size)
{
    for (size_t at = 0; at < text.length && at < MAX_TEXT;) {
        size_t length = text.length - at < size - 1 ? text.length - at : size - 1;
        if (!peek(reader, line, text.text + at, length))
            return false;
        const char *end = memchr(line, '\n', length);
        if (number == 1) {
            line[end ? (size_t)(end - line) : length] = '\0';
            return end || at + length == text.length;
        }
        at += end ? (size_t)(end - line) + 1 : length;
        number -= end != NULL;
    }
    return false;
}

/* Finds the word `function`, if the line has it exactly once before any comment; else NULL. */
static char *find_keyword(char *line)
{
    char *found = NULL;
    for (char *at = line; *at && (at[0] != '-' || at[1] != '-'); at++) {
        if (strncmp(at, KEYWORD, KEYWORD_LENGTH) != 0 || is_word(at[KEYWORD_LENGTH]) ||
            (at > line && is_word(at[-1])))
            continue;
        if (found)
            return NULL;
        found = at;
    }
    return found;
}

/* The target in `M.parse = function`, but not in `a, b = function`. */
static const char *assigned_name(const char *line, char *keyword)
{
    char *end = keyword;
    while (end > line && is_blank(end[-1]))
        end--;
    if (end == line || *--end != '=')
        return "";
    while (end > line && is_blank(end[-1]))
        end--;
    *end = '\0';
    const char *start = end;
    while (start > line && is_path(start[-1]))
        start--;
    const char *before = start;
    while (before > line && is_blank(before[-1]))
        before--;
    if (before > line && before[-1] == ',' && !strchr(line, '=') && !strchr(line, '{'))
        return "";
    return start + (*start == '.');
}

bool swvi_puc_name_in_text(const struct reader *reader, struct string text, int line,
                           struct swvi_name *name)
{
    char bytes[200];
    *name = (struct swvi_name){{0}};
    char *keyword = read_line(reader, text, line, bytes, sizeof bytes) ? find_keyword(bytes) : NULL;
    if (!keyword)
        return false;
    char *start = keyword + KEYWORD_LENGTH;
    while (is_blank(*start))
        start++;
    char *end = start;
    while (is_path(*end))
        end++;
    *end = '\0';
    swvi_name_append(name, end > start ? start : assigned_name(bytes, keyword));
    return name->text[0];
}
