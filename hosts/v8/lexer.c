#include "hosts/v8/lexer.h"

#include <string.h>

#define LONGEST_KEYWORD 10
#define MOST_UNCLOSED 100

static bool ends_line(char byte)
{
    return byte == '\n' || byte == '\r';
}

/* The bytes of a space at this place, or 0. Beyond ASCII, we know those that editors leave. */
static size_t space_length(const char *at)
{
    static const char *const others[] = {"\xc2\xa0", "\xef\xbb\xbf", "\xe2\x80\xa8",
                                         "\xe2\x80\xa9"};
    if ((unsigned char)*at < 0x80)
        return *at <= ' ';
    for (size_t i = 0; i < sizeof others / sizeof *others; i++)
        if (strncmp(at, others[i], strlen(others[i])) == 0)
            return strlen(others[i]);
    return 0;
}

static bool is_in_word(const char *at)
{
    unsigned char byte = (unsigned char)*at;
    if (byte >= 0x80)
        return !space_length(at);
    return (unsigned)(byte | 0x20) - 'a' < 26 || (unsigned)byte - '0' < 10 || byte == '_' ||
           byte == '$' || byte == '#' || byte == '\\';
}

static void skip_spaces(struct js_lexer *lexer)
{
    const char *at = lexer->at, *end = lexer->end;
    while (at < end) {
        size_t length = space_length(at);
        if (length) {
            at += length;
        } else if ((at[0] == '/' && at[1] == '/') || (at[0] == '#' && at[1] == '!')) {
            while (at < end && !ends_line(*at))
                at++;
        } else if (at[0] == '/' && at[1] == '*') {
            const char *close = memmem(at + 2, (size_t)(end - at - 2), "*/", 2);
            at = close ? close + 2 : end;
        } else {
            break;
        }
    }
    lexer->at = at;
}

static const char *past_character(const char *at, const char *end)
{
    if (*at != '\\' || at + 1 == end)
        return at + 1;
    return at[1] == '\r' && at[2] == '\n' ? at + 3 : at + 2;
}

/* Past a string or a regular expression; NULL if its line does not close it. */
static const char *past_quoted(const char *start, const char *end)
{
    bool is_in_class = false;
    for (const char *at = start + 1; at < end && !ends_line(*at); at = past_character(at, end)) {
        if (*at == *start && !is_in_class)
            return at + 1;
        if (*start == '/' && (*at == '[' || *at == ']'))
            is_in_class = *at == '[';
    }
    return NULL;
}

static struct js_token take(struct js_lexer *lexer, int kind, const char *past)
{
    struct js_token token = {kind, lexer->at, (size_t)(past - lexer->at)};
    lexer->at = past;
    return token;
}

struct js_token swvi_js_rest_of_template(struct js_lexer *lexer)
{
    for (const char *at = lexer->at; at < lexer->end; at = past_character(at, lexer->end)) {
        if (*at == '`')
            return take(lexer, JS_LITERAL, at + 1);
        if (at[0] == '$' && at[1] == '{')
            return take(lexer, JS_SUBSTITUTION, at + 2);
    }
    return take(lexer, JS_END, lexer->end);
}

struct js_token swvi_js_quoted(struct js_lexer *lexer, struct js_token opening)
{
    const char *past = past_quoted(opening.text, lexer->end);
    if (past) {
        lexer->at = opening.text;
        return take(lexer, opening.kind == '/' ? JS_LITERAL : JS_STRING, past);
    }
    /* With many such, this is not JavaScript, and to go on could take quadratic time. */
    return ++lexer->unclosed > MOST_UNCLOSED ? take(lexer, JS_END, lexer->end) : opening;
}

struct js_token swvi_js_token(struct js_lexer *lexer)
{
    skip_spaces(lexer);
    const char *at = lexer->at;
    if (at == lexer->end)
        return take(lexer, JS_END, at);
    if (is_in_word(at)) {
        while (is_in_word(++at))
            continue;
        return take(lexer, JS_WORD, at);
    }
    if (*at == '`') {
        lexer->at++;
        return swvi_js_rest_of_template(lexer);
    }
    if (*at == '"' || *at == '\'')
        return swvi_js_quoted(lexer, take(lexer, *at, at + 1));
    if ((*at == '+' || *at == '-') && at[1] == *at)
        return take(lexer, JS_LITERAL, at + 2);
    return take(lexer, *at, at + 1);
}

bool swvi_js_is_among(struct js_token token, const char *words)
{
    char spaced[LONGEST_KEYWORD + 3] = " ";
    if (token.kind != JS_WORD || token.length > LONGEST_KEYWORD)
        return false;
    memcpy(spaced + 1, token.text, token.length);
    spaced[token.length + 1] = ' ';
    return strstr(words, spaced) != NULL;
}
