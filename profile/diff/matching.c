/*
 * A function's digest changes when it moves or its program is rebuilt. So rules are tried in turn,
 * the surest first, and each pairs only what leaves it no choice. Functions that a name does not
 * single out are placed by their anchors: the nearest paired functions before and after them in
 * their file, which show how far the lines have shifted.
 */
#include "profile/diff/matching.h"

#include "profile/diff/units.h"

#include <stdlib.h>

/* Entries of the same side and file, or 0. */
struct anchors {
    uint32_t before, after;
};

struct matcher {
    struct matching *matching;
    struct anchors *anchors[SIDE_COUNT]; /* by entry */
};

static const struct entry *entry_at(const struct matcher *matcher, enum side side, uint32_t number)
{
    return &matcher->matching->sides[side].all[number];
}

/* Whether the unit has a partner that is known to have the same contents. */
static bool is_same_version(const struct matching *matching, enum side side, uint32_t unit)
{
    uint64_t version = unit_at(&matching->sides[side], unit)->version;
    uint32_t partner = matching->units.partner[side][unit];
    return version && version == unit_at(&matching->sides[!side], partner)->version;
}

bool swvi_is_adrift(const struct matching *matching, enum side side, const struct entry *entry)
{
    if (!entry->is_address || !entry->module)
        return entry->is_address;
    return matching->units.partner[side][entry->module] &&
           !is_same_version(matching, side, entry->module);
}

static bool is_unchanged(const struct matcher *matcher, enum side side, const struct entry *entry)
{
    return is_same_version(matcher->matching, side, entry->is_script ? entry->file : entry->module);
}

static uint64_t in_unit(const struct matcher *matcher, enum side side, uint32_t unit, uint64_t key)
{
    return swvi_hash(key, pair_number(&matcher->matching->units, side, unit));
}

static uint64_t in_scope(const struct matcher *matcher, enum side side, const struct entry *entry,
                         uint64_t key)
{
    return in_unit(matcher, side, entry->file, in_unit(matcher, side, entry->module, key));
}

static uint64_t by_offset(const void *opaque, enum side side, uint32_t number)
{
    const struct matcher *matcher = opaque;
    const struct entry *entry = entry_at(matcher, side, number);
    return entry->is_address && !swvi_is_adrift(matcher->matching, side, entry)
               ? in_unit(matcher, side, entry->module, entry->name)
               : 0;
}

/* Two script files may hold the same text, whereas a native digest covers the file. */
static uint64_t by_definition(const void *matcher, enum side side, uint32_t number)
{
    const struct entry *entry = entry_at(matcher, side, number);
    if (!entry->digest || entry->is_address)
        return 0;
    uint64_t key = swvi_hash(entry->digest, entry->name);
    return entry->is_script ? in_scope(matcher, side, entry, swvi_hash(key, entry->line)) : key;
}

static uint64_t by_digest_alone(const void *matcher, enum side side, uint32_t number)
{
    const struct entry *entry = entry_at(matcher, side, number);
    return entry->digest && entry->is_script
               ? in_scope(matcher, side, entry, swvi_hash(entry->digest, entry->line))
               : 0;
}

static bool has_a_hint(const void *matcher, uint32_t a, uint32_t b)
{
    return entry_at(matcher, OLD, a)->is_hint || entry_at(matcher, NEW, b)->is_hint;
}

static uint64_t by_name(const void *matcher, enum side side, uint32_t number)
{
    const struct entry *entry = entry_at(matcher, side, number);
    return entry->is_vague || entry->is_address ? 0 : in_scope(matcher, side, entry, entry->name);
}

static uint64_t by_defined_name(const void *matcher, enum side side, uint32_t number)
{
    return entry_at(matcher, side, number)->is_hint ? 0 : by_name(matcher, side, number);
}

/* How many lines later the new function is than the old one. The entry has a partner, or is 0. */
static int64_t shift_of(const struct matcher *matcher, enum side side, uint32_t number)
{
    uint32_t partner = matcher->matching->entries.partner[side][number];
    int64_t distance =
        (int64_t)entry_at(matcher, !side, partner)->line - entry_at(matcher, side, number)->line;
    return side == OLD ? distance : -distance;
}

/*
 * Only one of two namesakes may have been sampled in each run. They are two if their file has not
 * changed, or if a function between their lines has stayed where it was.
 */
static bool may_have_moved(const void *opaque, uint32_t a, uint32_t b)
{
    const struct matcher *matcher = opaque;
    const struct entries *side = &matcher->matching->sides[OLD];
    const struct entry *from = &side->all[a], *to = entry_at(matcher, NEW, b);
    if (from->line == to->line || !from->line || !to->line)
        return true;
    if (is_unchanged(matcher, OLD, from))
        return false;
    int step = from->line < to->line ? 1 : -1;
    for (uint32_t i = a + step; i > 0 && i < side->count; i += step) {
        const struct entry *between = &side->all[i];
        if (between->file != from->file || ((int64_t)to->line - between->line) * step <= 0)
            break;
        if (matcher->matching->entries.partner[OLD][i] && between->line != from->line &&
            !shift_of(matcher, OLD, i))
            return false;
    }
    return true;
}

static void find_anchors(struct matcher *matcher, enum side side)
{
    const struct entries *entries = &matcher->matching->sides[side];
    const uint32_t *partner = matcher->matching->entries.partner[side];
    uint32_t before = 0, after = 0;
    for (uint32_t i = 1, k = entries->count - 1; k > 0; i++, k--) {
        if (entries->all[before].file != entries->all[i].file)
            before = 0;
        if (entries->all[after].file != entries->all[k].file)
            after = 0;
        matcher->anchors[side][i].before = before;
        matcher->anchors[side][k].after = after;
        before = partner[i] ? i : before;
        after = partner[k] ? k : after;
    }
}

static bool is_between_equal_shifts(const struct matcher *matcher, enum side side, uint32_t number)
{
    struct anchors anchors = matcher->anchors[side][number];
    return anchors.after &&
           shift_of(matcher, side, anchors.before) == shift_of(matcher, side, anchors.after);
}

/* A key for the line that the function has in the new file, if it has moved as the anchor has. */
static uint64_t at_shifted_line(const struct matcher *matcher, enum side side, uint32_t number,
                                uint32_t anchor, uint64_t key)
{
    const struct entry *entry = entry_at(matcher, side, number);
    if (entry->is_address || (!entry->is_script && !entry->line))
        return 0;
    int64_t line = entry->line + (side == OLD ? shift_of(matcher, OLD, anchor) : 0);
    return in_scope(matcher, side, entry, swvi_hash(key, (uint64_t)line));
}

static uint64_t by_anchor_before(const void *opaque, enum side side, uint32_t number)
{
    const struct matcher *matcher = opaque;
    return at_shifted_line(matcher, side, number, matcher->anchors[side][number].before,
                           entry_at(matcher, side, number)->name);
}

static uint64_t by_anchor_after(const void *opaque, enum side side, uint32_t number)
{
    const struct matcher *matcher = opaque;
    return at_shifted_line(matcher, side, number, matcher->anchors[side][number].after,
                           entry_at(matcher, side, number)->name);
}

static uint64_t by_both_anchors(const void *matcher, enum side side, uint32_t number)
{
    return side == NEW || is_between_equal_shifts(matcher, side, number)
               ? by_anchor_before(matcher, side, number)
               : 0;
}

/* Callers may have called it by another name, or by none. */
static uint64_t by_line_alone(const void *opaque, enum side side, uint32_t number)
{
    const struct matcher *matcher = opaque;
    return entry_at(matcher, side, number)->is_hint
               ? at_shifted_line(matcher, side, number, matcher->anchors[side][number].before, 0)
               : 0;
}

/* Where lines have come or gone between two anchors, a function keeps its caller and its turn. */
static uint64_t by_caller(const void *opaque, enum side side, uint32_t number)
{
    const struct matcher *matcher = opaque;
    const struct pairing *pairs = &matcher->matching->entries;
    const struct entry *entry = entry_at(matcher, side, number);
    if (entry->is_address || entry->is_crowded || is_between_equal_shifts(matcher, side, number))
        return 0;
    uint64_t gap = pair_number(pairs, side, matcher->anchors[side][number].before);
    uint64_t caller =
        pairs->partner[side][entry->caller] ? pair_number(pairs, side, entry->caller) : 0;
    return in_scope(matcher, side, entry, swvi_hash(swvi_hash(entry->name, gap), caller));
}

/* Without lines, namesakes of one file can only be told apart by who calls them. */
static uint64_t by_caller_alone(const void *opaque, enum side side, uint32_t number)
{
    const struct matcher *matcher = opaque;
    const struct entry *entry = entry_at(matcher, side, number);
    if (entry->is_address || entry->is_script || entry->line || is_unchanged(matcher, side, entry))
        return 0;
    uint64_t caller = pair_number(&matcher->matching->entries, side, entry->caller);
    return in_scope(matcher, side, entry, swvi_hash(entry->name, caller));
}

static uint64_t by_name_in_module(const void *matcher, enum side side, uint32_t number)
{
    const struct entry *entry = entry_at(matcher, side, number);
    return entry->is_script || entry->is_address || entry->has_namesake
               ? 0
               : in_unit(matcher, side, entry->module, entry->known_as);
}

/* One of the builds may have been stripped. */
static bool lacks_a_file(const void *matcher, uint32_t a, uint32_t b)
{
    return !entry_at(matcher, OLD, a)->file || !entry_at(matcher, NEW, b)->file;
}

static uint64_t by_name_in_file(const void *matcher, enum side side, uint32_t number)
{
    const struct entry *entry = entry_at(matcher, side, number);
    return entry->is_script || entry->is_address || entry->has_namesake
               ? 0
               : in_unit(matcher, side, entry->file, entry->name);
}

/*
 * A header's function belongs to no module once it is seen in two, and neither does a built-in that
 * JIT code has absorbed. A source file may also have gone into a new library.
 */
static bool may_change_module(const void *opaque, uint32_t a, uint32_t b)
{
    const struct matcher *matcher = opaque;
    const struct entry *from = entry_at(matcher, OLD, a), *to = entry_at(matcher, NEW, b);
    uint32_t *const *partner = matcher->matching->units.partner;
    return !from->module || !to->module ||
           (from->file && (!partner[OLD][from->module] || !partner[NEW][to->module]));
}

static uint64_t by_bare_name(const void *matcher, enum side side, uint32_t number)
{
    const struct entry *entry = entry_at(matcher, side, number);
    return entry->is_script || entry->is_address || !entry->bare || !entry->file
               ? 0
               : in_scope(matcher, side, entry, entry->bare);
}

static uint64_t by_bare_name_and_line(const void *matcher, enum side side, uint32_t number)
{
    uint64_t key = by_bare_name(matcher, side, number);
    return key ? swvi_hash(key, entry_at(matcher, side, number)->line) : 0;
}

/* Release 1.0, which wrote no digests, gave many inlined C++ functions only their bare names. */
static bool spans_releases(const void *matcher, uint32_t a, uint32_t b)
{
    return !entry_at(matcher, OLD, a)->digest != !entry_at(matcher, NEW, b)->digest &&
           may_have_moved(matcher, a, b);
}

/* A function's caller may only be paired by the same rule, so that rule comes twice. */
static const struct pairing_rule rules[] = {
    {.key = by_offset},
    {.key = by_definition},
    {.key = by_digest_alone, .allows = has_a_hint},
    {.key = by_defined_name, .allows = may_have_moved},
    {.key = by_both_anchors},
    {.key = by_name, .allows = may_have_moved},
    {.key = by_both_anchors},
    {.key = by_caller, .allows = may_have_moved, .in_order = true},
    {.key = by_caller, .allows = may_have_moved, .in_order = true},
    {.key = by_anchor_before},
    {.key = by_anchor_after},
    {.key = by_line_alone},
    {.key = by_caller_alone},
    {.key = by_name_in_module, .allows = lacks_a_file},
    {.key = by_name_in_file, .allows = may_change_module},
    {.key = by_bare_name_and_line, .allows = spans_releases},
    {.key = by_bare_name, .allows = spans_releases},
};

void swvi_matching_init(struct matching *matching, struct view *const views[SIDE_COUNT])
{
    int *error = &views[NEW]->error;
    *matching = (struct matching){0};
    struct matcher matcher = {.matching = matching};
    for (enum side side = OLD; side <= NEW; side++) {
        swvi_entries_init(&matching->sides[side], views[side]);
        matcher.anchors[side] =
            swvi_zeroed(matching->sides[side].count, sizeof(struct anchors), error);
    }
    *error = *error ? *error : views[OLD]->error;
    if (!*error)
        swvi_pair_units(&matching->units, matching->sides, error);
    swvi_pairing_init(&matching->entries, matching->sides[OLD].count, matching->sides[NEW].count,
                      &matcher, error);
    for (size_t i = 0; i < ARRAY_LENGTH(rules) && !*error; i++) {
        find_anchors(&matcher, OLD);
        find_anchors(&matcher, NEW);
        swvi_pairing_apply(&matching->entries, rules[i]);
    }
    matching->entries.context = NULL;
    free(matcher.anchors[OLD]);
    free(matcher.anchors[NEW]);
}

void swvi_matching_free(struct matching *matching)
{
    swvi_entries_free(&matching->sides[OLD]);
    swvi_entries_free(&matching->sides[NEW]);
    swvi_pairing_free(&matching->units);
    swvi_pairing_free(&matching->entries);
}
