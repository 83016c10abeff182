#include "hosts/lua/expectation.h"

#include <locale.h>
#include <stdlib.h>

/*
 * A longer function is allowed any evidence. It may exceed SWVI_EVIDENCE_ITEMS, or hold indexes
 * that the compiler made up for a long table. What it requires is plenty to tell it by.
 */
#define MAX_TOKENS 500

static void add_bits(swv_evidence *to, const swv_evidence *from)
{
    for (size_t i = 0; i < ARRAY_LENGTH(to->bits); i++)
        to->bits[i] |= from->bits[i];
}

static void add_booleans(swv_evidence *evidence)
{
    swvi_evidence_add_operation(evidence, 't');
    swvi_evidence_add_operation(evidence, 'f');
}

/* Returns whether every Lua reads the string alike. */
static bool add_string(swv_evidence *evidence, struct token token)
{
    char value[SWVI_WORD_BYTES], old[SWVI_WORD_BYTES];
    size_t length = swvi_lua_string_value(token, false, value, sizeof value);
    size_t old_length = swvi_lua_string_value(token, true, old, sizeof old);
    swvi_evidence_add_word(evidence, value, length);
    swvi_evidence_add_word(evidence, old, old_length);
    return length == old_length && memcmp(value, old, length) == 0;
}

/* Likewise: LuaJIT has forms of its own, and from 5.3 a long hexadecimal integer wraps around. */
static bool add_number(swv_evidence *evidence, struct token token)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    char *end = NULL;
    double number = plain ? strtod_l(token.text, &end, plain) : 0;
    if (plain)
        freelocale(plain);
    bool is_sure = end == token.text + token.length && number < 0x1p63;
    if (is_sure)
        swvi_evidence_add_number(evidence, number);
    else
        swvi_evidence_add_all_numbers(evidence);
    return is_sure;
}

static uint64_t hash_of(struct token token)
{
    return swvi_hash_bytes(0, token.text, token.length);
}

static bool is_constant(const struct constants *constants, const struct tokens *tokens, size_t i)
{
    return constants->names.entries && is_name(tokens, i) && !is(tokens, i - 1, ".") &&
           !is(tokens, i - 1, ":") &&
           swvi_table_get(&constants->names, hash_of(token_at(tokens, i)), 0);
}

static bool is_variable(const struct constants *constants, const struct tokens *tokens, size_t i)
{
    return is_name(tokens, i) && !is_constant(constants, tokens, i);
}

static bool is_attribute(const struct tokens *tokens, size_t i)
{
    return is(tokens, i - 1, "<") && is(tokens, i + 1, ">") &&
           (is(tokens, i, "const") || is(tokens, i, "close"));
}

/* The token after the names and attributes that follow the `local`, `global` or `for` at i. */
static size_t skip_declared(const struct tokens *tokens, size_t i, bool *has_const)
{
    for (bool wants_name = true;; i++) {
        if (is_attribute(tokens, i + 2)) {
            *has_const |= is(tokens, i + 2, "const");
            i += 2;
        } else if (wants_name ? is_name(tokens, i + 1) : is(tokens, i + 1, ",")) {
            wants_name = !wants_name;
        } else {
            return i + 1;
        }
    }
}

/* Only the last variable of a `local` statement can be replaced by its value. */
static bool note_constant(struct constants *constants, const struct tokens *tokens, size_t local)
{
    bool has_const = false;
    size_t equals = skip_declared(tokens, local, &has_const);
    size_t name = is_name(tokens, equals - 1) ? equals - 1 : equals - 4;
    bool is_alone = !is(tokens, name - 1, ",");
    if (!has_const || !is(tokens, equals, "=") ||
        (is_alone && (is_variable(constants, tokens, equals + 1) || is(tokens, equals + 1, "{") ||
                      is(tokens, equals + 1, "function"))))
        return true;
    for (size_t i = equals + 1; i < tokens->count && i < equals + MAX_TOKENS &&
                                token_at(tokens, i).line == token_at(tokens, equals + 1).line;
         i++)
        if (token_at(tokens, i).kind == TOKEN_STRING)
            add_string(&constants->values, token_at(tokens, i));
    uint64_t hash = hash_of(token_at(tokens, name));
    return swvi_table_get(&constants->names, hash, 0) ||
           swvi_table_add(&constants->names, hash, 0, constants);
}

bool swvi_constants_find(struct constants *constants, const struct tokens *tokens)
{
    swvi_evidence_add_all_numbers(&constants->values);
    add_booleans(&constants->values);
    for (size_t i = 0; i < tokens->count; i++)
        if (is(tokens, i, "local") && !note_constant(constants, tokens, i))
            return false;
    return true;
}

void swvi_expect_parameters(struct expectation *function, const struct tokens *tokens, size_t i)
{
    if (is(tokens, i - 2, ":") && is_name(tokens, i - 1)) {
        function->shape.parameters++;
        swvi_evidence_add_word(&function->declared, "self", 4);
    }
    for (i++; is_name(tokens, i) || is(tokens, i, ","); i++)
        function->shape.parameters += is_name(tokens, i);
    function->shape.is_vararg = is(tokens, i, "...");
    if (function->shape.is_vararg) /* 5.1 then declares this */
        swvi_evidence_add_word(&function->declared, "arg", 3);
    function->declared_end =
        function->shape.is_vararg ? i + 2 : i; /* from 5.5, a name may follow the dots */
}

/* Whether a name leaves no trace, as that of a label does, or in LuaJIT a field set to nil. */
static bool may_vanish(const struct tokens *tokens, size_t i)
{
    return is(tokens, i, "goto") || is(tokens, i - 1, "goto") ||
           (is(tokens, i - 1, "::") && is(tokens, i + 1, "::")) || is_attribute(tokens, i) ||
           (is(tokens, i + 1, "=") && is(tokens, i + 2, "nil"));
}

/* Scopes are ignored, and the set is a filter too, so this errs towards true. */
static bool may_be_local(const struct expectation *function, const swv_evidence *name)
{
    for (size_t i = 0; i < ARRAY_LENGTH(name->bits); i++)
        if (name->bits[i] & ~function->declared.bits[i])
            return false;
    return true;
}

static void expect_name(struct expectation *function, const struct tokens *tokens, size_t i,
                        const struct constants *constants)
{
    struct token token = token_at(tokens, i);
    swv_evidence name = {{0}};
    swvi_evidence_add_word(&name, token.text, token.length);
    if (is(tokens, i, "global")) /* in 5.5 this declares names, and compiles to nothing */
        function->declared_end = skip_declared(tokens, i, &function->has_constants);
    if (i < function->declared_end || (is(tokens, i - 1, "function") && is(tokens, i - 2, "local")))
        add_bits(&function->declared, &name);
    add_bits(&function->names, &name);
    bool is_field = is(tokens, i - 1, ".") || is(tokens, i - 1, ":");
    if (is_constant(constants, tokens, i))
        add_bits(&function->allowed, &constants->values);
    else if ((is_field || !may_be_local(function, &name)) && !may_vanish(tokens, i))
        add_bits(&function->required, &name);
}

/* A symbol's operation, as swvi_evidence_add_operation spells it. */
static char operation_of(struct token token)
{
    static const struct {
        char symbol[3], operation;
    } pairs[] = {{"..", '.'}, {"//", '\\'}, {"<<", '{'}, {">>", '}'},
                 {"==", '='}, {"~=", '='},  {"<=", '['}, {">=", '['}};
    for (size_t i = 0; token.length == 2 && i < ARRAY_LENGTH(pairs); i++)
        if (memcmp(token.text, pairs[i].symbol, 2) == 0)
            return pairs[i].operation;
    if (*token.text == '>')
        return '<';
    return (char)(strchr("+-*/%^&|~#<", *token.text) ? *token.text : ' ');
}

static void expect_symbol(struct expectation *function, const struct tokens *tokens, size_t i,
                          const struct constants *constants)
{
    char operation = operation_of(token_at(tokens, i));
    function->open_tables += is(tokens, i, "{") - is(tokens, i, "}");
    if (operation == ' ' || is(tokens, i - 1, "global")) /* `global *` */
        return;
    swvi_evidence_add_operation(&function->allowed, operation);
    bool compares = strchr("=<[", operation);
    if (compares)
        add_booleans(&function->allowed);
    if (is_attribute(tokens, i + 1) || is_attribute(tokens, i - 1))
        return;
    if (strchr("#.", operation) || is_variable(constants, tokens, i - 1) ||
        is(tokens, i - 1, "]") || is_variable(constants, tokens, i + 1))
        swvi_evidence_add_operation(&function->required, operation);
    else if (!compares && (operation != '-' || is(tokens, i - 1, ")") ||
                           token_at(tokens, i - 1).kind == TOKEN_NUMBER))
        swvi_evidence_add_all_numbers(&function->allowed); /* the compiler may do this sum */
}

/* Whether the token is the whole of a value that is returned, stored or passed on. */
static bool stands_alone(const struct tokens *tokens, size_t i)
{
    struct token next = token_at(tokens, i + 1);
    bool is_argument = is(tokens, i - 1, "(") && is_name(tokens, i - 2);
    return (is_argument || is(tokens, i - 1, "return") || is(tokens, i - 1, "=") ||
            is(tokens, i - 1, ",")) &&
           !is(tokens, i + 1, "and") && !is(tokens, i + 1, "or") &&
           (next.kind != TOKEN_SYMBOL || operation_of(next) == ' ');
}

static void expect_keyword(struct expectation *function, const struct tokens *tokens, size_t i)
{
    if (is(tokens, i, "local") || is(tokens, i, "for"))
        function->declared_end = skip_declared(tokens, i, &function->has_constants);
    if (is(tokens, i, "not") || is(tokens, i, "and") || is(tokens, i, "or"))
        add_booleans(&function->allowed);
    else if (is(tokens, i, "nil") && !stands_alone(tokens, i)) /* as a condition, it is false */
        swvi_evidence_add_operation(&function->allowed, 'f');
    else if (is(tokens, i, "for")) /* its step */
        swvi_evidence_add_number(&function->allowed, 1);
}

static void expect_literal(struct expectation *function, const struct tokens *tokens, size_t i)
{
    struct token token = token_at(tokens, i);
    swv_evidence value = {{0}};
    bool is_sure = true;
    if (token.kind == TOKEN_NUMBER)
        is_sure = add_number(&value, token);
    else if (token.kind == TOKEN_STRING)
        is_sure = add_string(&value, token);
    else
        swvi_evidence_add_operation(&value, *token.text);
    /* In a table, LuaJIT drops a value that a later field overwrites. */
    bool is_kept =
        is_sure && !function->open_tables && !function->has_constants && stands_alone(tokens, i);
    add_bits(is_kept ? &function->required : &function->allowed, &value);
}

void swvi_expect_token(struct expectation *function, const struct tokens *tokens, size_t i,
                       const struct constants *constants)
{
    enum token_kind kind = token_at(tokens, i).kind;
    function->token_count++;
    if (kind == TOKEN_NAME)
        expect_name(function, tokens, i, constants);
    else if (kind == TOKEN_SYMBOL)
        expect_symbol(function, tokens, i, constants);
    else if (kind != TOKEN_KEYWORD || is(tokens, i, "true") || is(tokens, i, "false"))
        expect_literal(function, tokens, i);
    else
        expect_keyword(function, tokens, i);
}

void swvi_expect_end(struct expectation *function, int32_t last_line, struct expectation *outer)
{
    function->shape.last_line = (uint32_t)last_line;
    swvi_evidence_add_shape(&function->required, function->shape);
    add_bits(&function->allowed, &function->required);
    add_bits(&function->allowed, &function->names);
    if (function->token_count > MAX_TOKENS)
        swvi_evidence_add_all(&function->allowed);
    outer->shape.children++;
    add_bits(&outer->names, &function->names);
}
