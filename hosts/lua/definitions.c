#include "hosts/lua/definitions.h"

#include <errno.h>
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
    struct token *tokens;
    size_t count;
};

struct name {
    char text[MAX_NAME];
    size_t length; /* if it exceeds MAX_NAME, the name is dropped rather than cut */
};

/* A function, another block or a table that is open. */
struct nest {
    size_t first; /* the token that opens it */
    bool in_table;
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
    return i < parser->count ? parser->tokens[i] : (struct token){.text = ""};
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

/* If the nest that is closing is a function, passes it to `each`. */
static void close_nest(const struct parser *parser, struct nest nest, int32_t last_line,
                       swvi_script_function_fn *each, void *user)
{
    size_t i = nest.first, end = i + 1;
    if (!is(parser, i, "function"))
        return;
    struct name name = {.length = 0};
    if (is_identifier(parser, end)) {
        for (end++;
             (is(parser, end, ".") || is(parser, end, ":")) && is_identifier(parser, end + 1);)
            end += 2;
        append_tokens(parser, i + 1, end, &name);
    } else if (is(parser, i - 1, "=")) {
        read_target(parser, i - 1, nest.in_table, &name);
    }
    if (name.length > sizeof name.text || !is(parser, end, "("))
        name.length = 0;
    /* Lua gives a function statement its keyword's line, and any other function that of its "(". */
    bool is_statement = end > i + 1 && !is(parser, i - 1, "local");
    int32_t line = token_at(parser, is_statement ? i : end).line;
    each(&(struct swvi_script_function){line, last_line, name.text, name.length}, user);
}

static bool opens_nest(const struct parser *parser, size_t i)
{
    return is(parser, i, "{") || is(parser, i, "function") || is(parser, i, "do") ||
           is(parser, i, "if");
}

static int read_functions(const struct parser *parser, swvi_script_function_fn *each, void *user)
{
    struct nest *open = calloc(parser->count + 1, sizeof *open);
    size_t depth = 0;
    if (!open)
        return -ENOMEM;
    for (size_t i = 0; i < parser->count; i++) {
        if (opens_nest(parser, i)) {
            open[depth] = (struct nest){i, depth && is(parser, open[depth - 1].first, "{")};
            depth++;
        } else if (depth && (is(parser, i, "}") || is(parser, i, "end"))) {
            close_nest(parser, open[--depth], token_at(parser, i).line, each, user);
        }
    }
    while (depth)
        close_nest(parser, open[--depth], INT32_MAX, each, user);
    free(open);
    return 0;
}

static size_t count_tokens(struct lexer lexer)
{
    size_t count = 0;
    while (next_token(&lexer).kind != TOKEN_END)
        count++;
    return count;
}

int swvi_lua_list_functions(const char *text, size_t size, swvi_script_function_fn *each,
                            void *user)
{
    struct lexer lexer = {text, text + size, 1};
    if (strncmp(text, "\xef\xbb\xbf", 3) == 0)
        lexer.at += 3;
    if (*lexer.at == '#')
        skip_line(&lexer);
    if (memchr(lexer.at, '\033', lexer.end - lexer.at < 3 ? 0 : 3)) /* bytecode */
        return 0;
    struct parser parser = {.count = count_tokens(lexer)};
    parser.tokens = calloc(parser.count + 1, sizeof *parser.tokens);
    if (!parser.tokens)
        return -ENOMEM;
    for (size_t i = 0; i < parser.count; i++)
        parser.tokens[i] = next_token(&lexer);
    int result = read_functions(&parser, each, user);
    free(parser.tokens);
    return result;
}
