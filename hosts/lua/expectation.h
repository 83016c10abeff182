/*
 * The evidence (see evidence.h) that a function's text leads us to expect, whichever Lua compiled
 * it. What every compiler keeps is required. What a compiler may keep, or make up, is allowed.
 */
#ifndef SWV_HOSTS_LUA_EXPECTATION_H
#define SWV_HOSTS_LUA_EXPECTATION_H

#include "base/hash_table.h"
#include "hosts/lua/evidence.h"
#include "hosts/lua/lexer.h"

/* From 5.4, the compiler may put a <const> variable's value in the place of its name. */
struct constants {
    struct table names;  /* keyed by hash; scopes are ignored */
    swv_evidence values; /* all that such variables of this script may hold */
};

/* Zero it to begin. `required` and `allowed` are complete after swvi_expect_end. */
struct expectation {
    swv_evidence required, allowed;
    swv_evidence names;    /* with those of inner functions, whose upvalues pass through this one */
    swv_evidence declared; /* the names of its locals so far */
    struct swvi_shape shape;
    size_t token_count;
    int open_tables;
    bool has_constants;  /* it has declared a <const>, whose value may be in no instruction */
    size_t declared_end; /* the token after the names of the last declaration */
};

/* Fills zeroed constants, whose table the caller frees. Returns false if memory ran out. */
bool swvi_constants_find(struct constants *constants, const struct tokens *tokens);

/* Reads the list that token `i` opens. Its tokens must still be passed to swvi_expect_token. */
void swvi_expect_parameters(struct expectation *function, const struct tokens *tokens, size_t i);

/* Adds a token that belongs to the function, and to no function inside it. */
void swvi_expect_token(struct expectation *function, const struct tokens *tokens, size_t i,
                       const struct constants *constants);

void swvi_expect_end(struct expectation *function, int32_t last_line, struct expectation *outer);

#endif
