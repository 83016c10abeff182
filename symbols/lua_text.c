#include "symbols/lua_text.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_NAME = 200
};

/* The whole script is read as tokens, since a line alone may lie in a comment or a string. */
struct lexer {
    const char *at, *end;
    int32_t line;
};

enum token_kind {
    TOKEN_END,
    TOKEN_WORD,
    TOKEN_STRING,
    TOKEN_SYMBOL
};

struct token {
    enum token_kind kind;
    const char *text;
    size_t length;
    int32_t line;
};

struct parser {
    struct pool *pool;
    VECTOR(struct token) tokens;
};

struct name {
    char text[MAX_NAME];
    size_t length; /* may exceed the text, which then is of no use */
};

/* A block or a table that is open. */
struct nest {
    bool is_table, is_function;
    size_t definition; /* of a function */
};

static bool is_newline(char c)
{
    return c == '\n' || c == '\r';
}

static bool is_word(char c)
{
    return (c >= '0' && c <= '9') || ((c | 32) >= 'a' && (c | 32) <= 'z') || c == '_' || (c & 0x80);
}

/* As in Lua, any of LF, CR, CRLF and LFCR ends one line. */
static void advance(struct lexer *lexer)
{
    if (lexer->at == lexer->end)
        return;
    char c = *lexer->at++;
    if (!is_newline(c))
        return;
    lexer->line++;
    if (is_newline(*lexer->at) && *lexer->at != c)
        lexer->at++;
}

static void skip_line(struct lexer *lexer)
{
    while (lexer->at < lexer->end && !is_newline(*lexer->at))
        lexer->at++;
}

/* Skips [[...]] or [==[...]==], if one begins here. */
static bool skip_long_bracket(struct lexer *lexer)
{
    if (*lexer->at != '[')
        return false;
    size_t level = strspn(lexer->at + 1, "=");
    if (lexer->at[level + 1] != '[')
        return false;
    for (; lexer->at < lexer->end; advance(lexer)) {
        if (*lexer->at == ']' && strspn(lexer->at + 1, "=") == level &&
            lexer->at[level + 1] == ']') {
            lexer->at += level + 2;
            break;
        }
    }
    return true;
}

static void skip_quoted(struct lexer *lexer)
{
    char quote = *lexer->at++;
    for (; lexer->at < lexer->end && *lexer->at != quote; advance(lexer))
        if (*lexer->at == '\\')
            advance(lexer);
    advance(lexer);
}

static void skip_blanks(struct lexer *lexer)
{
    while (lexer->at < lexer->end) {
        if (lexer->at[0] == '-' && lexer->at[1] == '-') {
            lexer->at += 2;
            if (!skip_long_bracket(lexer))
                skip_line(lexer);
        } else if ((unsigned char)*lexer->at <= ' ') {
            advance(lexer);
        } else {
            return;
        }
    }
}

static struct token next_token(struct lexer *lexer)
{
    skip_blanks(lexer);
    struct token token = {TOKEN_SYMBOL, lexer->at, 0, lexer->line};
    char c = *lexer->at;
    if (lexer->at == lexer->end) {
        token.kind = TOKEN_END;
    } else if (is_word(c)) {
        token.kind = TOKEN_WORD;
        while (is_word(*lexer->at))
            lexer->at++;
    } else if (c == '"' || c == '\'') {
        token.kind = TOKEN_STRING;
        skip_quoted(lexer);
    } else if (!skip_long_bracket(lexer)) {
        bool is_pair =
            (strchr("=~<>", c) && lexer->at[1] == '=') || (strchr(".:", c) && lexer->at[1] == c);
        lexer->at += is_pair ? 2 : 1;
    }
    token.length = (size_t)(lexer->at - token.text);
    return token;
}

/* Indexes before the first token wrap around, and so lie past the last. */
static struct token token_at(const struct parser *parser, size_t i)
{
    return i < parser->tokens.count ? parser->tokens.items[i] : (struct token){.text = ""};
}

static bool is(const struct parser *parser, size_t i, const char *text)
{
    struct token token = token_at(parser, i);
    return token.length == strlen(text) && memcmp(token.text, text, token.length) == 0;
}

static bool is_identifier(const struct parser *parser, size_t i)
{
    struct token token = token_at(parser, i);
    return token.kind == TOKEN_WORD && (*token.text < '0' || *token.text > '9');
}

static void append(struct name *name, const char *text, size_t length)
{
    if (name->length + length <= sizeof name->text)
        memcpy(name->text + name->length, text, length);
    name->length += length;
}

static void append_tokens(const struct parser *parser, size_t first, size_t end, struct name *name)
{
    for (size_t i = first; i < end; i++)
        append(name, token_at(parser, i).text, token_at(parser, i).length);
}

/* Whether the tokens that end at i are ["text"], where the text could be a name. */
static bool is_plain_key(const struct parser *parser, size_t i)
{
    struct token key = token_at(parser, i - 1);
    if (!is(parser, i, "]") || key.kind != TOKEN_STRING || !is(parser, i - 2, "[") ||
        key.length < 3)
        return false;
    for (size_t at = 1; at + 1 < key.length; at++)
        if ((unsigned char)key.text[at] < ' ' || key.text[at] == '\\')
            return false;
    return true;
}

/* The target of the "=" at i: f, M.f, M["f"] or, in a table, ["f"]. */
static void read_target(const struct parser *parser, size_t i, bool in_table, struct name *name)
{
    bool has_key = is_plain_key(parser, i - 1);
    size_t end = has_key ? i - 3 : i, first = end;
    if (is(parser, end - 1, ">") && is(parser, end - 3, "<")) /* local f <const> */
        first = end -= 3;
    if (!(has_key && in_table)) {
        if (!is_identifier(parser, --first))
            return;
        while (is(parser, first - 1, ".") && is_identifier(parser, first - 2))
            first -= 2;
        /* In "a, b = function" the function is a's. In "t[1].f" only the field has a name. */
        if (!in_table && is(parser, first - 1, ","))
            return;
        append_tokens(parser, first, end, name);
    }
    if (has_key) {
        struct token key = token_at(parser, i - 2);
        append(name, ".", name->length ? 1 : 0);
        append(name, key.text + 1, key.length - 2);
    }
}

/* i is at the word "function". */
static struct definition read_definition(const struct parser *parser, size_t i, bool in_table)
{
    struct name name = {.length = 0};
    size_t end = i + 1;
    if (is_identifier(parser, end)) {
        for (end++;
             (is(parser, end, ".") || is(parser, end, ":")) && is_identifier(parser, end + 1);)
            end += 2;
        append_tokens(parser, i + 1, end, &name);
    } else if (is(parser, i - 1, "=")) {
        read_target(parser, i - 1, in_table, &name);
    }
    const char *text = NULL;
    if (name.length && name.length <= sizeof name.text && is(parser, end, "("))
        text = swvi_intern_bytes(parser->pool, name.text, name.length);
    /* Lua dates a function statement by its keyword, and all others by their parenthesis. */
    bool is_statement = end > i + 1 && !is(parser, i - 1, "local");
    int32_t line = token_at(parser, is_statement ? i : end).line;
    return (struct definition){(uint64_t)line, INT32_MAX, text};
}

static void read_definitions(const struct parser *parser, definition_list *found)
{
    VECTOR(struct nest) open = {0};
    for (size_t i = 0; i < parser->tokens.count; i++) {
        struct nest inner = open.count ? open.items[open.count - 1] : (struct nest){0};
        struct nest nest = {is(parser, i, "{"), is(parser, i, "function"), found->count};
        if (nest.is_function &&
            !PUSH(parser->pool, *found, read_definition(parser, i, inner.is_table)))
            break;
        if (nest.is_table || nest.is_function || is(parser, i, "do") || is(parser, i, "if")) {
            (void)PUSH(parser->pool, open, nest);
        } else if (open.count && (is(parser, i, "}") || is(parser, i, "end"))) {
            if (inner.is_function)
                found->items[inner.definition].last_line = token_at(parser, i).line;
            open.count--;
        }
    }
    free(open.items);
}

void swvi_lua_definitions(struct pool *pool, const char *text, size_t size, definition_list *found)
{
    struct lexer lexer = {text, text + size, 1};
    if (strncmp(text, "\xef\xbb\xbf", 3) == 0)
        lexer.at += 3;
    if (*lexer.at == '#')
        skip_line(&lexer);
    if (memchr(lexer.at, '\033', lexer.end - lexer.at < 3 ? 0 : 3)) /* bytecode */
        return;
    struct parser parser = {.pool = pool};
    for (struct token token; (token = next_token(&lexer)).kind != TOKEN_END;)
        if (!PUSH(pool, parser.tokens, token))
            break;
    read_definitions(&parser, found);
    swvi_sort_by_key(found->items, found->count, sizeof *found->items);
    free(parser.tokens.items);
}
