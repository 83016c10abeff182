#include "profile/report/fit.h"

#include <stdbool.h>
#include <string.h>

#define DOTS "..."
#define DOTS_LENGTH (sizeof DOTS - 1)

/* The columns of the character that begins with this byte of UTF-8, or 0 if none begins there. */
static size_t columns_of(char byte)
{
    unsigned char value = (unsigned char)byte;
    return (value & 0xc0) == 0x80 ? 0 : value >= 0xe3 ? 2 : 1;
}

size_t swvi_columns(const char *text)
{
    size_t columns = 0;
    for (; *text; text++)
        columns += columns_of(*text);
    return columns;
}

size_t swvi_fitting_length(const char *text, size_t room)
{
    size_t length = 0;
    for (; text[length] && columns_of(text[length]) <= room; length++)
        room -= columns_of(text[length]);
    return length;
}

/* The length of an operator's name that begins here, whose brackets pair with nothing; or 0. */
static size_t operator_length(const char *at)
{
    const size_t word = strlen("operator");
    if (strncmp(at, "operator", word) != 0)
        return 0;
    bool is_pair = strncmp(at + word, "()", 2) == 0 || strncmp(at + word, "[]", 2) == 0;
    return word + (is_pair ? 2 : strspn(at + word, "<>=-"));
}

const char *swvi_bare_name(const char *name, size_t *length)
{
    const char *start = name, *end = NULL, *at = name;
    size_t depth = 0;
    bool has_parameters = false;
    for (; *at; at += operator_length(at) ? operator_length(at) : 1) {
        bool ends_scope = at > name && at[-1] == ':' && *at == ':';
        bool ends_type = *at == ' ' && !has_parameters && !operator_length(start);
        if (!depth && (ends_scope || ends_type)) {
            start = at + 1;
            end = NULL;
            has_parameters = false;
        } else if (strchr("<([{", *at)) {
            end = end ? end : at;
            has_parameters |= !depth && *at == '(' && at > start;
            depth++;
        } else if (depth && strchr(">)]}", *at) && at[-1] != '-') {
            depth--;
        }
    }
    *length = (size_t)((end ? end : at) - start);
    return start;
}

/* The bracket that closes the one at `open`, or NULL. */
static const char *find_close(const char *open, char close)
{
    size_t depth = 0;
    for (const char *at = open; *at; at += operator_length(at) ? operator_length(at) : 1) {
        depth += *at == *open;
        if (*at == close && at[-1] != '-' && --depth == 0)
            return at;
    }
    return NULL;
}

/*
 * Only a list that follows a name is emptied, so "(anonymous namespace)", "f (app.lua:1)" and
 * Rust's "<T as Trait>" stay.
 */
static void empty_lists(char *name, char open, char close)
{
    char *out = name;
    const char *at = name;
    while (*at) {
        bool is_list = *at == open && out > name && !strchr(" :", out[-1]);
        const char *end = is_list ? find_close(at, close) : NULL;
        if (is_list && !end)
            break;
        if (end && end - at > (ptrdiff_t)DOTS_LENGTH + 1) {
            *out++ = open;
            out = mempcpy(out, DOTS, DOTS_LENGTH);
            at = end;
        }
        for (size_t count = operator_length(at) ? operator_length(at) : 1; count; count--)
            *out++ = *at++;
    }
    memmove(out, at, strlen(at) + 1);
}

/* Keeps `head` columns of the start, and as much of the end as then fits. */
static void cut_middle(char *name, size_t head, size_t room)
{
    char *gap = name + swvi_fitting_length(name, head);
    const char *tail = gap + DOTS_LENGTH;
    size_t columns = swvi_columns(tail);
    while (columns > room - head - DOTS_LENGTH || (*tail && !columns_of(*tail)))
        columns -= columns_of(*tail++);
    /* A part of a scope's name says nothing. */
    const char *scope = head ? NULL : strstr(tail - strlen("::"), "::");
    if (scope)
        tail = scope + strlen("::");
    memmove(mempcpy(gap, DOTS, DOTS_LENGTH), tail, strlen(tail) + 1);
}

void swvi_fit_name(char *name, size_t room)
{
    bool has_scopes = strstr(name, "::");
    if (swvi_columns(name) > room)
        empty_lists(name, '<', '>');
    if (swvi_columns(name) > room)
        empty_lists(name, '(', ')');
    if (swvi_columns(name) > room)
        cut_middle(name, has_scopes ? 0 : (room - DOTS_LENGTH) / 2, room);
}
