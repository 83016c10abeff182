/* From text to functions. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "toy.h"

struct parser {
    struct toy *toy;
    const struct toy_native *natives;
    char *at, *word;
    int32_t line, next_line;
};

/* Ends the word with a NUL, in place. A # begins a comment. */
static bool next_word(struct parser *parser)
{
    char *at = parser->at;
    for (; *at && strchr(" \t\r\n#", *at); at += *at == '#' ? strcspn(at, "\n") : 1)
        parser->next_line += *at == '\n';
    parser->word = at;
    parser->line = parser->next_line;
    at += strcspn(at, " \t\r\n");
    parser->next_line += *at == '\n';
    parser->at = *at ? at + 1 : at;
    *at = '\0';
    return *parser->word;
}

struct toy_function *toy_find(struct toy *toy, const char *name)
{
    for (int i = toy->function_count - 1; i >= 0; i--)
        if (strcmp(toy->functions[i].name, name) == 0)
            return &toy->functions[i];
    return NULL;
}

static bool read_op(const struct parser *parser, struct toy_op *op)
{
    static const char *const words[] = {[TOY_ARGUMENT] = "x",
                                        [TOY_ADD] = "+",
                                        [TOY_SUBTRACT] = "-",
                                        [TOY_MULTIPLY] = "*",
                                        [TOY_RETURN] = "end"};
    char *word = parser->word, *end;
    errno = 0;
    *op = (struct toy_op){.line = parser->line, .number = strtoll(word, &end, 10)};
    if (!*end)
        return !errno;
    for (op->code = TOY_ARGUMENT; op->code <= TOY_RETURN; op->code++)
        if (words[op->code] && strcmp(word, words[op->code]) == 0)
            return true;
    for (const struct toy_native *native = parser->natives; native->name; native++) {
        size_t length = strlen(native->name);
        if (strncmp(word, native->name, length) == 0 && word[length] == ':')
            op->native = native;
    }
    op->code = op->native ? TOY_FOREIGN : TOY_CALL;
    op->function = toy_find(parser->toy, op->native ? strchr(word, ':') + 1 : word);
    return op->function;
}

/* Returns NULL, or what is wrong. */
static const char *read_function(struct parser *parser)
{
    struct toy *toy = parser->toy;
    if (strcmp(parser->word, "def") != 0 || !next_word(parser))
        return "expected def and a name";
    if (toy->function_count == TOY_MAX_FUNCTIONS)
        return "too many functions";
    struct toy_function *function = &toy->functions[toy->function_count];
    *function = (struct toy_function){.toy = toy, .name = parser->word, .line = parser->line};
    for (int top = 0; next_word(parser);) {
        if (function->op_count == TOY_MAX_OPS)
            return "too many words in one function";
        struct toy_op *op = &function->ops[function->op_count++];
        if (!read_op(parser, op))
            return "unknown word";
        top += op->code <= TOY_ARGUMENT ? 1 : op->code <= TOY_MULTIPLY ? -1 : 0;
        if (top < 1 || top == TOY_MAX_SLOTS)
            return "too few or too many values on the stack";
        if (top >= function->slot_count)
            function->slot_count = top + 1;
        if (op->code == TOY_RETURN) {
            toy->function_count++;
            return toy_make_callback(function) ? NULL : "cannot make a libffi closure";
        }
    }
    return "expected end";
}

struct toy *toy_load(const char *source, const char *text, const struct toy_native *natives)
{
    struct toy *toy = calloc(1, sizeof *toy);
    if (!toy || !(toy->text = strdup(text))) {
        perror(source);
        free(toy);
        return NULL;
    }
    toy->source = source;
    struct parser parser = {.toy = toy, .natives = natives, .at = toy->text, .next_line = 1};
    if (strncmp(text, "\xef\xbb\xbf", 3) == 0) /* a byte order mark */
        parser.at += 3;
    while (next_word(&parser)) {
        const char *problem = read_function(&parser);
        if (problem) {
            fprintf(stderr, "%s:%d: %s, at '%s'\n", source, parser.line, problem, parser.word);
            toy_close(toy);
            return NULL;
        }
    }
    return toy;
}

void toy_close(struct toy *toy)
{
    for (int i = 0; i < toy->function_count; i++) {
        toy_discard(&toy->functions[i]);
        if (toy->functions[i].closure)
            ffi_closure_free(toy->functions[i].closure);
    }
    free(toy->text);
    free(toy);
}
