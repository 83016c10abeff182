/*
 * Only brackets are matched, and nothing is parsed. So some of what is listed is no method, such as
 * a function that a field holds. That does no harm: only the frame of a method has evidence, and it
 * takes a name only from what begins and ends exactly where it does.
 */
#include "hosts/v8/methods.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "hosts/v8/evidence.h"
#include "hosts/v8/lexer.h"

#define DEEPEST 1024
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* A place in the text, as V8 counts. */
struct place {
    uint32_t position;
    int32_t line;
};

struct method {
    struct js_token key; /* of kind JS_END if there is no method */
    struct js_token modifier;
    struct place start;
};

/* What is inside an open bracket. */
struct level {
    struct js_token opening, before; /* that bracket, and the token before it */
    struct js_token class_name;      /* if it is the body of a class that has one */
    bool is_method_body;

    /* What the next brace at this level opens. */
    bool awaits_class;
    struct js_token awaited_name;
    struct method method;
};

struct finder {
    struct js_lexer lexer;
    struct js_token recent[3]; /* the last one first. All that brackets hold counts as one */

    const char *counted; /* up to here, which is at `place` */
    struct place place;
    bool has_mark;
    swvi_script_function_fn *each;
    void *user;
    struct level *top, levels[DEEPEST];
};

static struct place place_of(struct finder *finder, const char *to)
{
    struct place *place = &finder->place;
    for (const char *at = finder->counted; at < to; at++) {
        unsigned char byte = (unsigned char)*at;
        place->position += ((byte & 0xc0) != 0x80) + (byte >= 0xf0);
        place->line += byte == '\n' || (byte == '\r' && at[1] != '\n') ||
                       (byte == 0xe2 && at[1] == '\x80' && (at[2] | 1) == '\xa9');
    }
    finder->counted = to;
    return *place;
}

static void report(struct finder *finder, const struct level *body, const char *end)
{
    const struct method *method = &body->method;
    struct js_token key = method->key;
    if (key.kind == JS_STRING)
        key = (struct js_token){JS_WORD, key.text + 1, key.length - 2};
    bool is_accessor = swvi_js_is_among(method->modifier, " get set ");
    char name[SWV_MAX_NAME + 1];
    int length = snprintf(name, sizeof name, "%.*s%s%.*s%s%.*s", (int)body->class_name.length,
                          body->class_name.text, key.kind == JS_WORD || is_accessor ? "." : "",
                          is_accessor ? 3 : 0, is_accessor ? method->modifier.text : "",
                          is_accessor ? " " : "", (int)key.length, key.text);
    if (length < 0 || (size_t)length >= sizeof name)
        return;
    uint32_t last = place_of(finder, end).position;
    /* Some of Node's loaders drop a byte order mark, and some keep it. */
    for (uint32_t dropped = 0; dropped <= finder->has_mark; dropped++) {
        swv_evidence evidence =
            v8_method_evidence(method->start.position - dropped, last - dropped);
        finder->each(&(struct swvi_script_function){method->start.line, evidence, evidence, name,
                                                    (size_t)length},
                     finder->user);
    }
}

/* Looks at the token after the word `class`. A class without a name takes that of its variable. */
static void await_class(struct finder *finder, struct js_token next)
{
    struct level *top = finder->top;
    if (next.kind != JS_WORD && next.kind != '{')
        return;
    top->awaits_class = true;
    top->awaited_name = (struct js_token){0};
    if (next.kind == JS_WORD && !swvi_js_is_among(next, " extends "))
        top->awaited_name = next;
    else if (finder->recent[1].kind == '=' && finder->recent[2].kind == JS_WORD)
        top->awaited_name = finder->recent[2];
}

static void open_bracket(struct finder *finder, struct js_token token)
{
    struct level *outer = finder->top++, *inner = finder->top;
    struct js_token before = finder->recent[0];
    *inner = (struct level){.opening = token, .before = before};
    if (token.kind == '(' && outer->class_name.length) {
        bool is_key = before.kind == JS_WORD || before.kind == JS_STRING || before.kind == ']';
        outer->method = (struct method){is_key ? before : (struct js_token){0}, finder->recent[1],
                                        place_of(finder, token.text)};
    } else if (token.kind == '{' && outer->awaits_class) {
        inner->class_name = outer->awaited_name;
        outer->awaits_class = false;
    } else if (token.kind == '{') {
        inner->is_method_body = outer->method.key.kind != JS_END;
    }
}

/* Returns the token that stands for the brackets and all that they hold. */
static struct js_token close_bracket(struct finder *finder, struct js_token token)
{
    const struct level *inner = finder->top--;
    const char *end = token.text + token.length;
    if (inner->is_method_body) {
        report(finder, finder->top, end);
        finder->top->method = (struct method){0};
    }
    finder->recent[0] = inner->before;
    return (struct js_token){token.kind, inner->opening.text, (size_t)(end - inner->opening.text)};
}

/* After a brace it is a guess, since that may end a block or an object. */
static bool slash_divides(const struct finder *finder)
{
    struct js_token token = finder->recent[0];
    if (token.kind == ')')
        return !swvi_js_is_among(finder->recent[1], " if while for with ");
    if (token.kind == JS_WORD)
        return finder->recent[1].kind == '.' ||
               !swvi_js_is_among(token, " return typeof case in of void delete throw new else do "
                                        "yield await instanceof default ");
    return token.kind == ']' || token.kind == JS_STRING || token.kind == JS_LITERAL;
}

static bool step(struct finder *finder)
{
    struct js_token token = swvi_js_token(&finder->lexer);
    if (token.kind == '/' && !slash_divides(finder))
        token = swvi_js_quoted(&finder->lexer, token);
    if (token.kind == '}' && finder->top->opening.kind == JS_SUBSTITUTION) {
        finder->top--;
        token = swvi_js_rest_of_template(&finder->lexer);
    }
    if (token.kind == JS_END || finder->top == &finder->levels[DEEPEST - 1])
        return false;
    if (finder->recent[0].length == 5 && swvi_js_is_among(finder->recent[0], " class ") &&
        finder->recent[1].kind != '.')
        await_class(finder, token);
    if (token.kind == '(' || token.kind == '[' || token.kind == '{' ||
        token.kind == JS_SUBSTITUTION)
        open_bracket(finder, token);
    else if ((token.kind == ')' || token.kind == ']' || token.kind == '}') &&
             finder->top > finder->levels)
        token = close_bracket(finder, token);

    memmove(&finder->recent[1], &finder->recent[0], 2 * sizeof *finder->recent);
    finder->recent[0] = token;
    return true;
}

int swvi_v8_list_methods(const char *text, size_t size, swvi_script_function_fn *each, void *user)
{
    struct finder *finder = calloc(1, sizeof *finder);
    if (!finder)
        return -ENOMEM;
    finder->lexer = (struct js_lexer){.at = text, .end = text + size};
    finder->counted = text;
    finder->place.line = 1;
    finder->has_mark = strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0;
    finder->each = each;
    finder->user = user;
    finder->top = finder->levels;
    while (step(finder))
        continue;
    free(finder);
    return 0;
}
