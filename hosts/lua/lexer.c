#include "hosts/lua/lexer.h"

#include "base/array.h"
#include "base/util.h"

struct lexer {
    const char *at, *end;
    int32_t line;
};

static bool is_newline(char c)
{
    return c == '\n' || c == '\r';
}

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_word(char c)
{
    return is_digit(c) || ((c | 32) >= 'a' && (c | 32) <= 'z') || c == '_' || (c & 0x80);
}

/* As in Lua, any of LF, CR, CRLF and LFCR ends one line. */
static void advance(struct lexer *lexer)
{
    if (lexer->at >= lexer->end)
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

static enum token_kind read_word(struct lexer *lexer)
{
    static const char keywords[][9] = {"and",   "break", "do",       "else",   "elseif", "end",
                                       "false", "for",   "function", "if",     "in",     "local",
                                       "nil",   "not",   "or",       "repeat", "return", "then",
                                       "true",  "until", "while"};
    const char *word = lexer->at;
    while (is_word(*lexer->at))
        lexer->at++;
    size_t length = (size_t)(lexer->at - word);
    for (size_t i = 0; length < sizeof *keywords && i < ARRAY_LENGTH(keywords); i++)
        if (*keywords[i] == *word && !keywords[i][length] && memcmp(keywords[i], word, length) == 0)
            return TOKEN_KEYWORD;
    return TOKEN_NAME;
}

static void skip_number(struct lexer *lexer)
{
    char exponent = lexer->at[0] == '0' && (lexer->at[1] | 32) == 'x' ? 'p' : 'e';
    while (is_word(*lexer->at) || *lexer->at == '.')
        if ((*lexer->at++ | 32) == exponent && (*lexer->at == '+' || *lexer->at == '-'))
            lexer->at++;
}

static size_t symbol_length(const char *at)
{
    if (strncmp(at, "...", 3) == 0)
        return 3;
    return (strchr("=~<>", *at) && at[1] == '=') || (strchr(".:/<>", *at) && at[1] == *at) ? 2 : 1;
}

static struct token next_token(struct lexer *lexer)
{
    skip_blanks(lexer);
    struct token token = {lexer->at, 0, lexer->line, TOKEN_STRING};
    char c = *lexer->at;
    if (lexer->at == lexer->end) {
        token.kind = TOKEN_END;
    } else if (is_digit(c) || (c == '.' && is_digit(lexer->at[1]))) {
        token.kind = TOKEN_NUMBER;
        skip_number(lexer);
    } else if (is_word(c)) {
        token.kind = read_word(lexer);
    } else if (c == '"' || c == '\'') {
        skip_quoted(lexer);
    } else if (!skip_long_bracket(lexer)) {
        token.kind = TOKEN_SYMBOL;
        lexer->at += symbol_length(lexer->at);
    }
    token.length = (size_t)(lexer->at - token.text);
    return token;
}

bool swvi_lua_tokenize(const char *text, size_t size, struct tokens *tokens)
{
    struct lexer lexer = {text, text + size, 1};
    if (strncmp(text, "\xef\xbb\xbf", 3) == 0)
        lexer.at += 3;
    if (*lexer.at == '#')
        skip_line(&lexer);
    if (memchr(lexer.at, '\033', lexer.end - lexer.at < 3 ? 0 : 3))
        return true;
    for (struct token token; (token = next_token(&lexer)).kind != TOKEN_END;) {
        if (!swvi_array_reserve(&tokens->items, &tokens->capacity, tokens->count + 1, sizeof token))
            return false;
        tokens->items[tokens->count++] = token;
    }
    return true;
}

struct value {
    char *bytes;
    size_t length, size;
};

static void put(struct value *value, unsigned byte)
{
    if (value->length < value->size)
        value->bytes[value->length++] = (char)byte;
}

static void put_utf8(struct value *value, unsigned code)
{
    unsigned more = 0; /* bytes after the first */
    while (more < 5 && code >= (more ? 0x40U << 5 * more : 0x80U))
        more++;
    put(value, more ? 0xff80U >> more | code >> 6 * more : code);
    while (more--)
        put(value, 0x80 | (code >> 6 * more & 0x3f));
}

static unsigned read_digits(struct lexer *lexer, unsigned base, size_t most)
{
    unsigned number = 0;
    for (; most && lexer->at < lexer->end; most--, lexer->at++) {
        unsigned digit = is_digit(*lexer->at) ? (unsigned)(*lexer->at - '0')
                                              : (unsigned)((*lexer->at | 32) - 'a' + 10);
        if (!is_word(*lexer->at) || digit >= base)
            break;
        number = number * base + digit;
    }
    return number;
}

/* Reads what follows a backslash. */
static void put_escaped(struct lexer *lexer, bool as_5_1, struct value *value)
{
    static const char letters[] = "abtnvfr"; /* for the codes from 7 on */
    char c = *lexer->at;
    if (is_digit(c)) {
        put(value, read_digits(lexer, 10, 3));
        return;
    }
    advance(lexer);
    const char *letter = memchr(letters, c, sizeof letters - 1);
    if (c == 'x' && !as_5_1) {
        put(value, read_digits(lexer, 16, 2));
    } else if (c == 'u' && !as_5_1) {
        advance(lexer);
        put_utf8(value, read_digits(lexer, 16, SIZE_MAX));
        advance(lexer);
    } else if (c == 'z' && !as_5_1) {
        while (lexer->at < lexer->end && (unsigned char)*lexer->at <= ' ')
            lexer->at++;
    } else {
        put(value, letter ? (unsigned)(letter - letters) + 7 : is_newline(c) ? '\n' : (uint8_t)c);
    }
}

size_t swvi_lua_string_value(struct token token, bool as_5_1, char *value, size_t size)
{
    bool is_long = *token.text == '[';
    size_t mark = is_long ? strspn(token.text + 1, "=") + 2 : 1;
    if (token.length < 2 * mark)
        return 0;
    struct lexer lexer = {token.text + mark, token.text + token.length - mark, 0};
    struct value out = {.size = size};
    out.bytes = value;
    if (is_long && is_newline(*lexer.at))
        advance(&lexer);
    while (lexer.at < lexer.end && out.length < size) {
        char c = *lexer.at;
        advance(&lexer);
        if (c == '\\' && !is_long)
            put_escaped(&lexer, as_5_1, &out);
        else
            put(&out, is_newline(c) ? '\n' : (uint8_t)c);
    }
    return out.length;
}
