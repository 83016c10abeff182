/* A Lua script as tokens, for any version of the language. Any bytes can be read. */
#ifndef SWV_HOSTS_LUA_LEXER_H
#define SWV_HOSTS_LUA_LEXER_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum token_kind {
    TOKEN_END,
    TOKEN_NAME, /* also `goto` and `global`, which not every version reserves */
    TOKEN_KEYWORD,
    TOKEN_NUMBER,
    TOKEN_STRING, /* with its quotes or brackets */
    TOKEN_SYMBOL
};

struct token {
    const char *text;
    size_t length;
    int32_t line;
    enum token_kind kind;
};

struct tokens {
    struct token *items;
    size_t count, capacity;
};

/*
 * Appends the tokens of a text that a NUL follows. Bytecode has none. Returns false if memory ran
 * out. Either way, the caller frees the items.
 */
bool swvi_lua_tokenize(const char *text, size_t size, struct tokens *tokens);

/*
 * Copies the start of a string's value, and returns how many bytes that is. Lua 5.1 knows no \x, \z
 * or \u, and takes them for plain letters.
 */
size_t swvi_lua_string_value(struct token token, bool as_5_1, char *value, size_t size);

/* Indexes before the first token wrap around, and so lie past the last. */
static inline struct token token_at(const struct tokens *tokens, size_t i)
{
    return i < tokens->count ? tokens->items[i] : (struct token){.text = ""};
}

static inline bool is(const struct tokens *tokens, size_t i, const char *text)
{
    struct token token = token_at(tokens, i);
    return token.length == strlen(text) && memcmp(token.text, text, token.length) == 0;
}

static inline bool is_name(const struct tokens *tokens, size_t i)
{
    return token_at(tokens, i).kind == TOKEN_NAME;
}

#endif
