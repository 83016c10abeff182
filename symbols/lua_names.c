#include "symbols/lua_names.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_SCRIPT_BYTES = 16 << 20,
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
    struct swvi_process *process;
    const char *source;
    VECTOR(struct token) tokens;
};

struct name {
    char text[MAX_NAME];
    size_t length; /* may exceed the text, which then is of no use */
};

struct definition {
    const char *name; /* NULL if it has none, or shares its line with another function */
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

static void define(struct parser *parser, int32_t line, const char *name)
{
    struct swvi_process *process = parser->process;
    uint64_t script = (uintptr_t)parser->source;
    struct definition *known = swvi_table_get(&process->lua_names, script, (uint64_t)line);
    if (known)
        known->name = NULL;
    else
        swvi_table_put(&process->pool, &process->lua_names, script, (uint64_t)line,
                       swvi_pool_copy(&process->pool, &(struct definition){name}, sizeof *known));
}

/* i is at the word "function". */
static void read_definition(struct parser *parser, size_t i, bool in_table)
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
        text = swvi_intern_bytes(&parser->process->resolver->pool, name.text, name.length);
    /* Lua dates a function statement by its keyword, and all others by their parenthesis. */
    bool is_statement = end > i + 1 && !is(parser, i - 1, "local");
    define(parser, token_at(parser, is_statement ? i : end).line, text);
}

static void read_definitions(struct parser *parser)
{
    VECTOR(bool) open = {0}; /* for each block or table that is open, whether it is a table */
    for (size_t i = 0; i < parser->tokens.count; i++) {
        bool is_function = is(parser, i, "function");
        if (is_function)
            read_definition(parser, i, open.count && open.items[open.count - 1]);
        if (is_function || is(parser, i, "{") || is(parser, i, "do") || is(parser, i, "if"))
            (void)PUSH(&parser->process->pool, open, is(parser, i, "{"));
        else if (open.count && (is(parser, i, "}") || is(parser, i, "end")))
            open.count--;
    }
    free(open.items);
}

/* The text ends with a NUL. */
static void parse(struct swvi_process *process, const char *source, const char *text, size_t size)
{
    struct lexer lexer = {text, text + size, 1};
    if (strncmp(text, "\xef\xbb\xbf", 3) == 0)
        lexer.at += 3;
    if (*lexer.at == '#')
        skip_line(&lexer);
    if (memchr(lexer.at, '\033', lexer.end - lexer.at < 3 ? 0 : 3)) /* bytecode */
        return;
    struct parser parser = {.process = process, .source = source};
    for (struct token token; (token = next_token(&lexer)).kind != TOKEN_END;)
        if (!PUSH(&process->pool, parser.tokens, token))
            break;
    read_definitions(&parser);
    free(parser.tokens.items);
}

static int open_in(const char *folder, const char *source, struct stat *status)
{
    char path[PATH_MAX];
    if (!folder || snprintf(path, sizeof path, "%s/%s", folder, source) >= PATH_MAX)
        return -1;
    return swvi_open_regular(path, status);
}

static int open_script(const struct swvi_process *process, const char *source, struct stat *status)
{
    char folder[32];
    bool is_absolute = *source == '/';
    snprintf(folder, sizeof folder, "/proc/%d/%s", process->pid, is_absolute ? "root" : "cwd");
    int fd = open_in(folder, source, status);
    if (fd < 0)
        return open_in(is_absolute ? "" : process->directory, source, status);
    /* The process has moved, and either of two files may be the one that it loaded. */
    struct stat other_status;
    int other = is_absolute ? -1 : open_in(process->directory, source, &other_status);
    if (other >= 0) {
        close(other);
        if (!swvi_same_file(status, &other_status)) {
            close(fd);
            return -1;
        }
    }
    return fd;
}

static void read_script(struct swvi_process *process, const char *source)
{
    struct stat status;
    int fd = open_script(process, source, &status);
    if (fd < 0)
        return;
    size_t size = (size_t)status.st_size;
    char *text = size && size <= MAX_SCRIPT_BYTES ? calloc(1, size + 1) : NULL;
    if (text && read(fd, text, size) == (ssize_t)size && fstat(fd, &status) == 0 &&
        swvi_predates_process(process, &status))
        parse(process, source, text, size);
    free(text);
    close(fd);
}

const char *swvi_lua_name(struct swvi_process *process, const char *source, int32_t first_line)
{
    if (!source || first_line <= 0)
        return NULL;
    if (!swvi_table_get(&process->scripts, (uintptr_t)source, 0)) {
        swvi_table_put(&process->pool, &process->scripts, (uintptr_t)source, 0, process);
        read_script(process, source);
    }
    const struct definition *definition =
        swvi_table_get(&process->lua_names, (uintptr_t)source, (uint64_t)first_line);
    return definition ? definition->name : NULL;
}
