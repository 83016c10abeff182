#include "hosts/lua/definitions.h"

#include <errno.h>
#include <stdlib.h>

#include "base/array.h"
#include "hosts/lua/expectation.h"

enum {
    MAX_NAME = 200
};

struct name {
    char text[MAX_NAME];
    size_t length; /* if it exceeds MAX_NAME, the name is dropped rather than cut */
};

/* A function whose `end` is yet to come. The first is the main chunk. */
struct function {
    size_t keyword, parameters; /* the tokens `function` and `(` */
    bool in_table;
    struct expectation expectation;
};

struct parser {
    struct tokens tokens;
    struct constants constants;
    struct function *functions;
    size_t function_count, function_capacity;
    size_t *open, depth; /* the token that opens each function, block or table that is open */
};

static void append(struct name *name, const char *text, size_t length)
{
    if (name->length + length <= sizeof name->text)
        memcpy(name->text + name->length, text, length);
    name->length += length;
}

static void append_tokens(const struct tokens *tokens, size_t first, size_t end, struct name *name)
{
    for (size_t i = first; i < end; i++)
        append(name, token_at(tokens, i).text, token_at(tokens, i).length);
}

/* Whether the tokens that end at i are ["text"], where the text could be a name. */
static bool is_plain_key(const struct tokens *tokens, size_t i)
{
    struct token key = token_at(tokens, i - 1);
    if (!is(tokens, i, "]") || key.kind != TOKEN_STRING || !is(tokens, i - 2, "[") ||
        key.length < 3 || *key.text == '[')
        return false;
    for (size_t at = 1; at + 1 < key.length; at++)
        if ((unsigned char)key.text[at] < ' ' || key.text[at] == '\\')
            return false;
    return true;
}

/* The target of the "=" at i: f, M.f, M["f"] or, in a table, ["f"]. */
static void read_target(const struct tokens *tokens, size_t i, bool in_table, struct name *name)
{
    bool has_key = is_plain_key(tokens, i - 1);
    size_t end = has_key ? i - 3 : i, first = end;
    if (is(tokens, end - 1, ">") && is(tokens, end - 3, "<")) /* local f <const> */
        first = end -= 3;
    if (!(has_key && in_table)) {
        if (!is_name(tokens, --first))
            return;
        while (is(tokens, first - 1, ".") && is_name(tokens, first - 2))
            first -= 2;
        /* In "a, b = function" the function is a's. In "t[1].f" only the field has a name. */
        if (!in_table && is(tokens, first - 1, ","))
            return;
        append_tokens(tokens, first, end, name);
    }
    if (has_key) {
        struct token key = token_at(tokens, i - 2);
        append(name, ".", name->length ? 1 : 0);
        append(name, key.text + 1, key.length - 2);
    }
}

static void read_name(const struct tokens *tokens, const struct function *function,
                      struct name *name)
{
    size_t i = function->keyword;
    if (function->parameters > i + 1)
        append_tokens(tokens, i + 1, function->parameters, name);
    else if (is(tokens, i - 1, "="))
        read_target(tokens, i - 1, function->in_table, name);
    if (name->length > sizeof name->text)
        name->length = 0;
}

/* Lua gives a function statement its keyword's line, and any other function that of its "(". */
static int32_t first_line_of(const struct tokens *tokens, const struct function *function)
{
    size_t i = function->keyword;
    bool is_statement =
        function->parameters > i + 1 && !is(tokens, i - 1, "local") && !is(tokens, i - 1, "global");
    return token_at(tokens, is_statement ? i : function->parameters).line;
}

static struct expectation *innermost(struct parser *parser)
{
    return &parser->functions[parser->function_count - 1].expectation;
}

/* Passes the keyword at *i and the function's name, which is code of the function around it. */
static bool open_function(struct parser *parser, size_t *i)
{
    const struct tokens *tokens = &parser->tokens;
    struct function function = {.keyword = *i,
                                .in_table = parser->depth &&
                                            is(tokens, parser->open[parser->depth - 1], "{")};
    while (is_name(tokens, *i + 1) || is(tokens, *i + 1, ".") || is(tokens, *i + 1, ":"))
        swvi_expect_token(innermost(parser), tokens, ++*i, &parser->constants);
    function.parameters = *i + 1;
    swvi_expect_parameters(&function.expectation, tokens, function.parameters);
    if (!swvi_array_reserve(&parser->functions, &parser->function_capacity,
                            parser->function_count + 1, sizeof function))
        return false;
    parser->functions[parser->function_count++] = function;
    parser->open[parser->depth++] = function.keyword;
    return true;
}

static void close_function(struct parser *parser, int32_t last_line, swvi_script_function_fn *each,
                           void *user)
{
    struct function *function = &parser->functions[--parser->function_count];
    struct name name = {.length = 0};
    read_name(&parser->tokens, function, &name);
    swvi_expect_end(&function->expectation, last_line, innermost(parser));
    each(&(struct swvi_script_function){first_line_of(&parser->tokens, function),
                                        function->expectation.required,
                                        function->expectation.allowed, name.text, name.length},
         user);
}

static bool read_functions(struct parser *parser, swvi_script_function_fn *each, void *user)
{
    const struct tokens *tokens = &parser->tokens;
    parser->open = calloc(tokens->count + 1, sizeof *parser->open);
    parser->functions = calloc(1, sizeof *parser->functions);
    parser->function_count = parser->function_capacity = 1;
    if (!parser->open || !parser->functions)
        return false;
    for (size_t i = 0; i < tokens->count; i++) {
        swvi_expect_token(innermost(parser), tokens, i, &parser->constants);
        if (is(tokens, i, "function")) {
            if (!open_function(parser, &i))
                return false;
        } else if (is(tokens, i, "{") || is(tokens, i, "do") || is(tokens, i, "if")) {
            parser->open[parser->depth++] = i;
        } else if (parser->depth && (is(tokens, i, "}") || is(tokens, i, "end")) &&
                   is(tokens, parser->open[--parser->depth], "function")) {
            close_function(parser, token_at(tokens, i).line, each, user);
        }
    }
    return true;
}

int swvi_lua_list_functions(const char *text, size_t size, swvi_script_function_fn *each,
                            void *user)
{
    struct parser parser = {.depth = 0};
    bool done = swvi_lua_tokenize(text, size, &parser.tokens) &&
                swvi_constants_find(&parser.constants, &parser.tokens) &&
                read_functions(&parser, each, user);
    swvi_table_free(&parser.constants.names);
    free(parser.open);
    free(parser.functions);
    free(parser.tokens.items);
    return done ? 0 : -ENOMEM;
}
