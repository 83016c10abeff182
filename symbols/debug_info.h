/*
 * DWARF: functions, inlined calls, lines and tail-call sites. Units are found by their own ranges,
 * since clang writes no .debug_aranges. They are listed only as far as the addresses need, and each
 * is indexed when an address first falls in it.
 */
#ifndef SWV_SYMBOLS_DEBUG_INFO_H
#define SWV_SYMBOLS_DEBUG_INFO_H

#include <elfutils/libdw.h>

#include "symbols/die_tree.h"
#include "symbols/symtab.h"

/* One level of inlining at an address: a function, and the line that it has reached. */
struct level {
    const char *name, *source; /* interned, or NULL */
    int32_t line, first_line;
    int32_t first_column; /* of a lambda, which may share its name and line with another; else 0 */
    const char *defined_in; /* the file of first_line; interned, or NULL */
    uint64_t definition;    /* see digest.h */
};

typedef VECTOR(struct level) level_list;

/* A jump that the DWARF describes as a tail call. */
struct tail_site {
    const struct tail_site *next;
    uint64_t address;
    bool is_after;     /* `address` is just after the jump; otherwise it is at the jump */
    bool names_callee; /* the DWARF names the callee, so the jump is direct */
};

/* A compiled function, or an inlined call. */
struct scope {
    Dwarf_Die die;
    struct unit *unit;
    struct scope *caller; /* NULL in a compiled function */
    const struct tail_site *tail_sites;
    uint32_t depth;
    bool described; /* the fields below are filled */
    int32_t first_line, first_column, call_line;
    const char *name, *call_source, *defined_in;
};

struct debug_info {
    struct pool *pool;
    Dwarf *dwarf; /* NULL if there is none */
    /* The executable sections. A range outside them is of a function that the linker dropped. */
    const span_list *code;
    const struct symtab *symtab;
    bool linker_can_merge; /* it may have given one address to functions of several units */
    struct die_tree tree;
    struct table copies; /* maps a unit and a declaration to a compiled copy of that function */
    struct table names;  /* maps a unit and the origin of some copies to their name */
    span_list unit_spans;
    struct unit *units;
    Dwarf_CU *last_header; /* of the units that have been listed */
    size_t units_listed;
    bool has_more_units;
    const char *problem; /* a warning about the first defect that was met, or NULL */
};

/* Takes over `dwarf`. */
void swvi_debug_info_open(struct debug_info *info, struct pool *pool, Dwarf *dwarf,
                          const span_list *code, const struct symtab *symtab);
void swvi_debug_info_close(struct debug_info *info);

/* Whether any unit describes code. */
bool swvi_debug_info_has_code(struct debug_info *info);

/*
 * Appends the functions at an address, innermost first: always at least one. The last is the
 * compiled function, and is left unnamed. Returns its scope, or NULL.
 */
struct scope *swvi_debug_info_levels(struct debug_info *info, uint64_t address, level_list *levels);

typedef VECTOR(uint64_t) address_list;

/* Appends every address at which those levels may change, in no order and with repeats. */
void swvi_debug_info_changes(struct debug_info *info, address_list *addresses);

/* Whether a different function is described at the same entry as this compiled one. */
bool swvi_debug_info_has_rival(struct debug_info *info, struct scope *function);

/* Both are interned, or NULL. The second is from DWARF alone, and is not cached. */
const char *swvi_scope_name(struct debug_info *info, struct scope *scope);
const char *swvi_scope_declared_name(struct debug_info *info, struct scope *scope);

/* Remembers a compiled function, whose symbol may name the inlined copies in its unit. */
void swvi_scope_note_copy(struct debug_info *info, struct scope *function);

uint64_t swvi_scope_entry(struct scope *function);

/* Whether the compiler says that tail_sites lists every tail call. */
bool swvi_scope_lists_tail_calls(struct scope *function);

#endif
