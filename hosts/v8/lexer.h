/* Splitting JavaScript into tokens, as far as is needed to match its brackets. */
#ifndef SWV_HOSTS_V8_LEXER_H
#define SWV_HOSTS_V8_LEXER_H

#include <stdbool.h>
#include <stddef.h>

/* Any other kind of token is one character of punctuation, and has that as its kind. */
enum {
    JS_END = 0,
    JS_WORD = 256, /* a name, a keyword or a number */
    JS_STRING,
    JS_LITERAL,     /* a regular expression, a template's last part, or ++ or -- */
    JS_SUBSTITUTION /* a template up to a ${ */
};

struct js_token {
    int kind;
    const char *text;
    size_t length;
};

/* A NUL follows the text. */
struct js_lexer {
    const char *at, *end;
    unsigned unclosed; /* how many quotes and slashes have led nowhere */
};

struct js_token swvi_js_token(struct js_lexer *lexer);

/*
 * Extends the last token, a slash, to the regular expression that it begins. Only the caller can
 * tell that it is no division. One that its line does not close stays a slash.
 */
struct js_token swvi_js_quoted(struct js_lexer *lexer, struct js_token opening);

/* Goes on with a template, after the brace that ends one of its substitutions. */
struct js_token swvi_js_rest_of_template(struct js_lexer *lexer);

/* Whether the token is one of these words, which have a space before and after each. */
bool swvi_js_is_among(struct js_token token, const char *words);

#endif
