#include "hosts/python/definitions.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "hosts/python/identity.h"

/* Python allows no more. */
#define MOST_SCOPES 100
#define MOST_BRACKETS 200

#define MOST_GLOBALS 256
#define NAME_BYTES 1024

/* A word, or one other character. It has no length at the end of a statement's last line. */
struct token {
    const char *text;
    size_t length;
    int32_t line;
};

struct scope {
    unsigned indent;
    size_t prefix_length; /* of what the names within it begin with */
    size_t prefix_start;
    size_t first_global;
};

struct scanner {
    const char *at, *end;
    int32_t line;
    struct bracket {
        struct token token;
        bool has_for;
    } brackets[MOST_BRACKETS];
    size_t depth;
    unsigned hidden; /* f-strings of this statement that may hold a lambda or a comprehension */

    struct scope scopes[MOST_SCOPES + 1];
    size_t scope_count;
    char names[NAME_BYTES]; /* the prefixes of the open scopes */
    struct token globals[MOST_GLOBALS];
    size_t global_count;
    bool has_given_up;

    swvi_script_function_fn *each;
    void *user;
};

static bool is_word_byte(char byte)
{
    return byte == '_' || (byte >= '0' && byte <= '9') || (byte >= 'a' && byte <= 'z') ||
           (byte >= 'A' && byte <= 'Z') || byte & 0x80;
}

static bool is(struct token token, const char *text)
{
    return token.length == strlen(text) && memcmp(token.text, text, token.length) == 0;
}

static bool take_line_end(struct scanner *scanner)
{
    if (scanner->at == scanner->end || (*scanner->at != '\n' && *scanner->at != '\r'))
        return false;
    scanner->at += scanner->at[0] == '\r' && scanner->at[1] == '\n' ? 2 : 1;
    scanner->line++;
    return true;
}

static void skip_string(struct scanner *scanner, bool is_formatted)
{
    const char *start = scanner->at;
    size_t quotes = start[1] == start[0] && start[2] == start[0] ? 3 : 1;
    for (scanner->at += quotes; scanner->at < scanner->end;) {
        if (strncmp(scanner->at, start, quotes) == 0) {
            scanner->at += quotes;
            break;
        }
        scanner->at += *scanner->at == '\\';
        if (!take_line_end(scanner) && scanner->at < scanner->end)
            scanner->at++;
    }
    size_t length = (size_t)(scanner->at - start);
    if (is_formatted && (memmem(start, length, "for", 3) || memmem(start, length, "lambda", 6)))
        scanner->hidden++;
}

/* Passes over blanks, comments, and the line ends that a statement goes on beyond. */
static void skip_space(struct scanner *scanner)
{
    while (scanner->at < scanner->end) {
        if (*scanner->at == '#') {
            while (scanner->at < scanner->end && *scanner->at != '\n' && *scanner->at != '\r')
                scanner->at++;
        } else if (*scanner->at == '\\') {
            scanner->at++;
            take_line_end(scanner);
        } else if (*scanner->at == ' ' || *scanner->at == '\t' || *scanner->at == '\f') {
            scanner->at++;
        } else if (!scanner->depth || !take_line_end(scanner)) {
            break;
        }
    }
}

static struct token next_token(struct scanner *scanner)
{
    skip_space(scanner);
    struct token token = {scanner->at, 0, scanner->line};
    if (scanner->at == scanner->end || take_line_end(scanner))
        return token;
    while (scanner->at < scanner->end && is_word_byte(*scanner->at))
        scanner->at++;
    size_t length = (size_t)(scanner->at - token.text);
    bool is_prefix = length <= 2 && strspn(token.text, "rRbBuUfF") == length;
    if (is_prefix && (*scanner->at == '"' || *scanner->at == '\''))
        skip_string(scanner, strcspn(token.text, "fF\"'") < length);
    else if (!length)
        scanner->at++;
    token.length = (size_t)(scanner->at - token.text);
    if (strchr("([{", *token.text) && *token.text && scanner->depth < MOST_BRACKETS)
        scanner->brackets[scanner->depth++] = (struct bracket){token, false};
    else if (strchr(")]}", *token.text) && scanner->depth)
        scanner->depth--;
    return token;
}

static unsigned take_indent(struct scanner *scanner)
{
    unsigned indent = 0;
    for (; *scanner->at == ' ' || *scanner->at == '\t' || *scanner->at == '\f'; scanner->at++)
        indent = *scanner->at == ' ' ? indent + 1 : *scanner->at == '\t' ? indent / 8 * 8 + 8 : 0;
    return indent;
}

static struct scope *innermost(struct scanner *scanner)
{
    return &scanner->scopes[scanner->scope_count - 1];
}

static bool is_global(struct scanner *scanner, struct token name)
{
    for (size_t i = innermost(scanner)->first_global; i < scanner->global_count; i++)
        if (scanner->globals[i].length == name.length &&
            memcmp(scanner->globals[i].text, name.text, name.length) == 0)
            return true;
    return false;
}

/* Passes on a function, and returns the scope within it, still without its "." or ".<locals>.". */
static struct scope define(struct scanner *scanner, struct token name, int32_t first_line)
{
    const struct scope *outer = innermost(scanner);
    size_t end = outer->prefix_start + outer->prefix_length;
    struct scope scope = {.prefix_start = is_global(scanner, name) ? end : outer->prefix_start,
                          .first_global = scanner->global_count};
    if (name.length + sizeof ".<locals>." > NAME_BYTES - end)
        return (struct scope){0};
    memcpy(scanner->names + end, name.text, name.length);
    scope.prefix_length = end + name.length - scope.prefix_start;
    swv_evidence evidence = swvi_python_evidence(name.text, name.length);
    scanner->each(&(struct swvi_script_function){first_line, evidence, evidence,
                                                 scanner->names + scope.prefix_start,
                                                 scope.prefix_length},
                  scanner->user);
    return scope;
}

static void open_scope(struct scanner *scanner, bool is_class, unsigned indent, int32_t first_line)
{
    struct token name = next_token(scanner);
    struct scope scope = name.length ? define(scanner, name, first_line) : (struct scope){0};
    if (!scope.prefix_length || scanner->scope_count > MOST_SCOPES) {
        scanner->has_given_up = true;
        return;
    }
    char *end = scanner->names + scope.prefix_start + scope.prefix_length;
    scope.prefix_length += (size_t)(stpcpy(end, is_class ? "." : ".<locals>.") - end);
    scope.indent = indent;
    scanner->scopes[scanner->scope_count++] = scope;
}

static void close_scopes(struct scanner *scanner, unsigned indent)
{
    for (; scanner->scope_count > 1 && innermost(scanner)->indent >= indent; scanner->scope_count--)
        scanner->global_count = innermost(scanner)->first_global;
}

/* `start` is a lambda's keyword, or a comprehension's bracket. */
static void define_anonymous(struct scanner *scanner, struct token start)
{
    static const char *const kinds[][2] = {{"lambda", "<lambda>"},
                                           {"(", "<genexpr>"},
                                           {"[", "<listcomp>"},
                                           {"{", "<setcomp>"},
                                           {"{", "<dictcomp>"}};
    for (size_t i = 0; i < ARRAY_LENGTH(kinds); i++)
        if (is(start, kinds[i][0]))
            define(scanner, (struct token){kinds[i][1], strlen(kinds[i][1]), 0}, start.line);
}

/* Reads to the end of the statement's last line. Returns its one anonymous function, if any. */
static struct token finish_statement(struct scanner *scanner, struct token token)
{
    struct token anonymous = {0};
    unsigned count = 0;
    for (bool names_globals = false; token.length; token = next_token(scanner)) {
        struct bracket *bracket = scanner->depth ? &scanner->brackets[scanner->depth - 1] : NULL;
        if (is(token, "lambda")) {
            anonymous = token;
            count++;
        } else if (is(token, "for") && bracket && !bracket->has_for) {
            bracket->has_for = true;
            anonymous = bracket->token;
            count++;
        } else if (is(token, "global") || is(token, ";")) {
            names_globals = *token.text == 'g';
        } else if (names_globals && scanner->scope_count > 1 && !is(token, ",")) {
            scanner->has_given_up |= scanner->global_count == MOST_GLOBALS;
            scanner->globals[scanner->global_count++ % MOST_GLOBALS] = token;
        }
    }
    return count == 1 && !scanner->hidden ? anonymous : (struct token){0};
}

/* A decorated function's first line is that of its first decorator. */
static void read_statement(struct scanner *scanner, int32_t *decorated_from)
{
    unsigned indent = take_indent(scanner);
    scanner->hidden = 0;
    struct token token = next_token(scanner);
    if (!token.length)
        return;
    close_scopes(scanner, indent);
    int32_t first_line = *decorated_from ? *decorated_from : token.line;
    *decorated_from = is(token, "@") ? first_line : 0;
    if (is(token, "async"))
        token = next_token(scanner);
    bool is_header = is(token, "def") || is(token, "class");
    if (is_header)
        open_scope(scanner, is(token, "class"), indent, first_line);
    /* One in a header may belong to either scope. */
    struct token anonymous = finish_statement(scanner, token);
    if (!is_header && !scanner->has_given_up)
        define_anonymous(scanner, anonymous);
}

int swvi_python_list_functions(const char *text, size_t size, swvi_script_function_fn *each,
                               void *user)
{
    struct scanner *scanner = calloc(1, sizeof *scanner);
    if (!scanner)
        return -ENOMEM;
    scanner->at = text + (strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0);
    scanner->end = text + size;
    scanner->line = 1;
    scanner->scope_count = 1;
    scanner->each = each;
    scanner->user = user;
    for (int32_t decorated_from = 0; scanner->at < scanner->end && !scanner->has_given_up;)
        read_statement(scanner, &decorated_from);
    free(scanner);
    return 0;
}
