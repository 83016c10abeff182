#include "hosts/lua/puc/text.h"

#include "base/util.h"

#define LINE_SIZE 200
#define LOCAL_SIZE 16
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

static bool is_newline(char c)
{
    return c == '\n' || c == '\r';
}

/* Moves *at past the ends of `count` lines. As in Lua, LF, CR, CRLF and LFCR each end one. */
static bool skip_lines(const struct reader *reader, struct string text, size_t *at, uint32_t count,
                       char buffer[static LINE_SIZE])
{
    for (char opener = 0; *at < text.length && *at < MAX_TEXT;) {
        size_t length = text.length - *at < LINE_SIZE ? text.length - *at : LINE_SIZE;
        if (!peek(reader, buffer, text.text + *at, length))
            return false;
        for (size_t i = 0; i < length; i++, ++*at) {
            bool completes = opener && is_newline(buffer[i]) && buffer[i] != opener;
            if (!count && !completes)
                return true;
            opener = (char)(is_newline(buffer[i]) && !completes ? buffer[i] : 0);
            count -= opener != 0;
        }
    }
    return false;
}

/* Fails for a line that does not fit, as its unseen part may define another function. */
static bool read_line(const struct reader *reader, struct string text, size_t at,
                      char line[static LINE_SIZE])
{
    size_t length = text.length - at < LINE_SIZE - 1 ? text.length - at : LINE_SIZE - 1, end = 0;
    if (at >= text.length || !peek(reader, line, text.text + at, length))
        return false;
    while (end < length && !is_newline(line[end]))
        end++;
    line[end] = '\0';
    return end < length || at + length == text.length;
}

/* The first place from `at` on where the line has this word, or NULL. */
static char *find_word(const char *line, char *at, const char *word)
{
    for (size_t length = strlen(word); *at; at++)
        if (*at == *word && strncmp(at, word, length) == 0 && !is_word(at[length]) &&
            (at == line || !is_word(at[-1])))
            return at;
    return NULL;
}

/* Cuts off a comment, unless what looks like one may be in a string or may end within the line. */
static void cut_comment(char *line)
{
    for (char *at = line; *at && *at != '"' && *at != '\''; at++) {
        if (at[0] == '-' && at[1] == '-' && !strchr(at, ']')) {
            *at = '\0';
            return;
        }
    }
}

/* Finds the word `function`, if the line has it exactly once; else NULL. */
static char *find_keyword(char *line)
{
    cut_comment(line);
    char *found = find_word(line, line, KEYWORD);
    return found && !find_word(line, found + 1, KEYWORD) ? found : NULL;
}

static char *skip_blanks(char *at)
{
    while (is_blank(*at))
        at++;
    return at;
}

static char *skip_path(char *at)
{
    while (is_path(*at))
        at++;
    return at;
}

/* Whether the list after the keyword names the prototype's parameters, as far as the line goes. */
static bool has_parameters(const struct reader *reader, const struct proto *proto, char *keyword,
                           struct swvi_name *scratch)
{
    const __typeof__(reader->layout->proto) *fields = &reader->layout->proto;
    char *path = skip_blanks(keyword + KEYWORD_LENGTH), *at = skip_path(path);
    size_t i = memchr(path, ':', (size_t)(at - path)) != NULL; /* self */
    size_t count = proto->bytes[fields->parameter_count];
    if (*(at = skip_blanks(at)) != '(' || count > int_at(proto->bytes, fields->local_count))
        return false;
    for (at = skip_blanks(at + 1); i < count && *at; i++) {
        scratch->text[0] = '\0';
        swvi_puc_append_string(
            reader, scratch,
            peek_word(reader, word_at(proto->bytes, fields->locals) + i * LOCAL_SIZE));
        if (find_word(at, at, scratch->text) != at)
            return false;
        at = skip_blanks(at + strlen(scratch->text));
        at = skip_blanks(at + (*at == ','));
    }
    return !*at || *at == ')' || *at == '.';
}

/*
 * A host may give a chunk any name, so the text is believed only if the function's first line has
 * its parameters, and its last line has an `end`.
 */
bool swvi_puc_find_definition(const struct reader *reader, const struct proto *proto,
                              struct string text, size_t *start, struct swvi_name *scratch)
{
    char line[LINE_SIZE];
    uint32_t first = int_at(proto->bytes, reader->layout->proto.first_line);
    uint32_t last = int_at(proto->bytes, reader->layout->proto.last_line);
    if (!skip_lines(reader, text, start, first - 1, line) || !read_line(reader, text, *start, line))
        return false;
    char *keyword = find_keyword(line);
    size_t end = *start;
    return keyword && has_parameters(reader, proto, keyword, scratch) &&
           skip_lines(reader, text, &end, last - first, line) &&
           read_line(reader, text, end, line) && find_word(line, line, "end");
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

void swvi_puc_name_in_text(const struct reader *reader, struct string text, size_t start,
                           struct swvi_name *name)
{
    char line[LINE_SIZE];
    char *keyword = read_line(reader, text, start, line) ? find_keyword(line) : NULL;
    if (!keyword)
        return;
    char *path = skip_blanks(keyword + KEYWORD_LENGTH), *end = skip_path(path);
    *end = '\0';
    swvi_name_append(name, end > path ? path : assigned_name(line, keyword));
}
