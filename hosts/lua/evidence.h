/*
 * The bits of a Lua function's swv_evidence. Each VM's walk sets them from a prototype, and
 * expectation.c works them out from a script's text. Signal-safe.
 *
 * The shape is a digest, and has to be equal. Words and numbers each set some bits of a Bloom
 * filter, so their order and their repeats do not matter. That leaves a compiler free to merge,
 * fold or drop things, and the text can say which of them it may have dropped.
 */
#ifndef SWV_HOSTS_LUA_EVIDENCE_H
#define SWV_HOSTS_LUA_EVIDENCE_H

#include <stdbool.h>

#include <stackweave/capture.h>

/* Only this many bytes of a word count. */
#define SWVI_WORD_BYTES 40

/*
 * The most instructions and constants that a walk looks at. A function that has more is
 * taken to hold every word and number.
 */
#define SWVI_EVIDENCE_ITEMS 8192

struct swvi_shape {
    uint32_t last_line;
    uint32_t parameters; /* with `self`, and without `...` */
    uint32_t children;   /* the functions that are defined directly inside it */
    bool is_vararg;
};

void swvi_evidence_add_shape(swv_evidence *evidence, struct swvi_shape shape);

/*
 * The name of an upvalue, a global or a field, or a string. The names of locals do not count: they
 * are no part of a frame's definition, under which its evidence is remembered.
 */
void swvi_evidence_add_word(swv_evidence *evidence, const char *text, size_t length);

/*
 * An operation, which counts as a word. These stand for themselves: + - * / % ^ & | ~ # = <
 * The others are `.` for .., `\` for //, `{` for <<, `}` for >>, `[` for <=, `t` for true and `f`
 * for false. A comparison stands for its opposite too. A space adds nothing.
 */
void swvi_evidence_add_operation(swv_evidence *evidence, char operation);

/* Its sign does not count. */
void swvi_evidence_add_number(swv_evidence *evidence, double number);

void swvi_evidence_add_all_numbers(swv_evidence *evidence);
void swvi_evidence_add_all(swv_evidence *evidence);

#endif
