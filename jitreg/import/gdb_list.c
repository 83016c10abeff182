#include "jitreg/import/gdb_list.h"

#include <dlfcn.h>
#include <stdatomic.h>

#include "jitreg/import/scratch.h"

#define MAX_LISTS 32
#define BUCKETS 16384
#define WAYS 8

/* The most new entries that one look-up reads. A list that is damaged may have no end. */
#define MAX_NEW_ENTRIES 65536

/* How many known entries a look-up that has failed passes, on its round through a list. */
#define SWEEP 8

/* How many links prove that an entry is still in its list. */
#define LINKS_CHECKED 8

struct descriptor {
    uint32_t version, action;
    uintptr_t changed, first;
};

_Static_assert(sizeof(struct descriptor) == GDB_DESCRIPTOR_BYTES, "it is found by its size");

struct entry {
    uintptr_t next, previous, image;
    uint64_t image_size;
};

static struct list {
    _Atomic uintptr_t descriptor;
    _Atomic uintptr_t swept; /* the entry at which the round goes on */
} lists[MAX_LISTS];

/*
 * Says that an entry had a section of code at an address. Threads write hints with no lock, so one
 * may be torn. It is then found false when it is checked, as a stale one is.
 */
struct hint {
    _Atomic uintptr_t entry, start; /* `entry` is 0 in a free one */
    _Atomic uint32_t size;
    _Atomic uint16_t section, list;
    _Atomic uint64_t rank; /* higher for a newer entry */
};

/*
 * A section's level is the least at which 2^level bytes hold it. Its hints are in the buckets of
 * the one or two blocks of that size that it touches, so each block has three sections at most.
 */
static _Atomic(void *) hints;
static _Atomic uint64_t levels_in_use, passes;

_Atomic bool swvi_gdb_listens;

#define GET(field) atomic_load_explicit(&(field), memory_order_relaxed)
#define SET(field, value) atomic_store_explicit(&(field), value, memory_order_relaxed)

static bool is_loaded(uintptr_t address)
{
    struct dl_find_object object;
    return address && _dl_find_object((void *)address, &object) == 0;
}

void swvi_gdb_listen(uintptr_t descriptor)
{
    struct list *vacant = NULL;
    for (struct list *list = lists; list < lists + MAX_LISTS; list++) {
        if (list->descriptor == descriptor)
            return;
        if (!vacant && !is_loaded(list->descriptor))
            vacant = list;
    }
    if (vacant)
        vacant->descriptor = descriptor;
    swvi_gdb_listens = true;
}

static bool read_descriptor(struct swvi_memory *memory, struct list *list, struct descriptor *to)
{
    uintptr_t address = GET(list->descriptor);
    return is_loaded(address) && swvi_read_wild(memory, to, address, sizeof *to) &&
           to->version == 1 && to->first;
}

static bool read_entry(struct swvi_memory *memory, uintptr_t address, struct entry *entry)
{
    return swvi_read_wild(memory, entry, address, sizeof *entry);
}

/*
 * A freed entry keeps its links for a while, but its neighbours no longer point to it. Near the
 * head only the forward links are needed, which are all that GDB itself follows.
 */
static bool is_listed(struct swvi_memory *memory, uintptr_t first, uintptr_t address)
{
    struct entry entry;
    uintptr_t at = first;
    for (int i = 0; i < LINKS_CHECKED; i++, at = entry.next) {
        if (at == address)
            return true;
        if (!read_entry(memory, at, &entry))
            return false;
    }
    if (!read_entry(memory, address, &entry))
        return false;
    for (int i = 0; i < LINKS_CHECKED && address != first; i++, address = at) {
        at = entry.previous;
        if (!read_entry(memory, at, &entry) || entry.next != address)
            return false;
    }
    return true;
}

static struct hint *bucket_of(unsigned level, uintptr_t address)
{
    struct hint *first = GET(hints);
    return first + swvi_hash(address >> level, (uint64_t)level << 58) % BUCKETS * WAYS;
}

/* An entry that is being indexed, with one of its sections. */
struct item {
    uintptr_t entry, start, size;
    uint16_t section, list;
    uint64_t rank;
};

/* Returns false if the hint was there. It takes a free place, or that of the oldest hint. */
static bool put_hint(struct hint *bucket, const struct item *item)
{
    struct hint *place = bucket;
    uint64_t least = UINT64_MAX;
    for (struct hint *hint = bucket; hint < bucket + WAYS; hint++) {
        uintptr_t entry = GET(hint->entry);
        if (entry == item->entry && GET(hint->start) == item->start &&
            GET(hint->size) == item->size && GET(hint->section) == item->section &&
            GET(hint->list) == item->list)
            return false;
        uint64_t rank = entry ? GET(hint->rank) : 0;
        if (rank < least) {
            least = rank;
            place = hint;
        }
    }
    /* A JIT that never removes entries may have many for one address, and the newest must stay. */
    if (least > item->rank && GET(place->start) == item->start)
        return false;
    SET(place->start, item->start);
    SET(place->size, (uint32_t)item->size);
    SET(place->section, item->section);
    SET(place->list, item->list);
    SET(place->rank, item->rank);
    SET(place->entry, item->entry);
    return true;
}

static bool index_section(const struct item *item)
{
    unsigned level = item->size > 1 ? 64 - (unsigned)__builtin_clzl(item->size - 1) : 0;
    if (!(GET(levels_in_use) >> level & 1))
        levels_in_use |= (uint64_t)1 << level;
    bool is_new = put_hint(bucket_of(level, item->start), item);
    return put_hint(bucket_of(level, item->start + item->size - 1), item) || is_new;
}

/* Returns whether the entry was new. */
static bool index_entry(struct swvi_memory *memory, const struct entry *entry, struct item item)
{
    struct swvi_gdb_image image;
    bool has_code = false;
    if (swvi_gdb_image_open(memory, entry->image, entry->image_size, &image)) {
        for (uint32_t i = 1; i < image.section_count; i++) {
            if (!swvi_gdb_image_choose_code(memory, &image, i))
                continue;
            item.start = image.code_start;
            item.size = image.code_size;
            item.section = (uint16_t)i;
            if (!index_section(&item) && !has_code)
                return false;
            has_code = true;
        }
    }
    if (has_code)
        return true;
    /* One with no code is indexed under its own address, so that it too is known next time. */
    item.start = item.entry;
    item.size = 1;
    return index_section(&item);
}

struct pass {
    struct list *list;
    bool backwards;
    int known_entries; /* it ends at that many */
    bool finds_newest; /* and not entries that were lost from the index */
};

/* Indexes entries from `at` on. Returns the one after the last, or 0. */
static uintptr_t learn(struct swvi_memory *memory, uintptr_t at, struct pass pass)
{
    struct item item = {.list = (uint16_t)(pass.list - lists)};
    uint64_t top = 0;
    if (pass.finds_newest)
        top = (atomic_fetch_add(&passes, 1) + 1) * (MAX_NEW_ENTRIES + 1);
    for (unsigned i = 0; i < MAX_NEW_ENTRIES && pass.known_entries; i++) {
        struct entry entry;
        if (!read_entry(memory, at, &entry))
            return 0;
        item.entry = at;
        item.rank = top ? top - i : 1;
        pass.known_entries -= !index_entry(memory, &entry, item);
        at = pass.backwards ? entry.previous : entry.next;
    }
    return at;
}

/* Most JITs add entries at the head. One that adds them at the tail names the last as changed. */
static void learn_newest(struct swvi_memory *memory, struct list *list)
{
    struct descriptor descriptor;
    if (!read_descriptor(memory, list, &descriptor))
        return;
    if (descriptor.changed && descriptor.changed != descriptor.first &&
        is_listed(memory, descriptor.first, descriptor.changed))
        learn(memory, descriptor.changed, (struct pass){list, true, 1, true});
    learn(memory, descriptor.first, (struct pass){list, false, 1, true});
}

/* Finds the entries that hide behind a known one, a few at a time. */
static void sweep(struct swvi_memory *memory, struct list *list)
{
    struct descriptor descriptor;
    if (!read_descriptor(memory, list, &descriptor))
        return;
    struct pass pass = {.list = list, .known_entries = SWEEP};
    uintptr_t at = GET(list->swept);
    at = at && is_listed(memory, descriptor.first, at) ? learn(memory, at, pass) : 0;
    SET(list->swept, at ? at : learn(memory, descriptor.first, pass));
}

static struct hint *newest_hint(uintptr_t address)
{
    struct hint *newest = NULL;
    for (uint64_t levels = GET(levels_in_use); levels; levels &= levels - 1) {
        struct hint *bucket = bucket_of((unsigned)__builtin_ctzl(levels), address);
        for (struct hint *hint = bucket; hint < bucket + WAYS; hint++)
            if (GET(hint->entry) && address - GET(hint->start) < GET(hint->size) &&
                (!newest || GET(hint->rank) > GET(newest->rank)))
                newest = hint;
    }
    return newest;
}

static bool is_true(struct swvi_memory *memory, struct hint *hint, uintptr_t address,
                    struct swvi_gdb_image *image)
{
    struct descriptor descriptor;
    struct entry entry;
    uintptr_t at = GET(hint->entry);
    return read_descriptor(memory, &lists[GET(hint->list)], &descriptor) &&
           is_listed(memory, descriptor.first, at) && read_entry(memory, at, &entry) &&
           swvi_gdb_image_open(memory, entry.image, entry.image_size, image) &&
           swvi_gdb_image_choose_code(memory, image, GET(hint->section)) &&
           address - image->code_start < image->code_size;
}

static bool look_up(struct swvi_memory *memory, uintptr_t address, struct swvi_gdb_image *image)
{
    struct hint *hint;
    for (int i = 0; i < 64 * WAYS && (hint = newest_hint(address)); i++) {
        if (is_true(memory, hint, address, image))
            return true;
        SET(hint->entry, 0);
    }
    return false;
}

bool swvi_gdb_has_entries(struct swvi_memory *memory)
{
    struct descriptor descriptor;
    for (struct list *list = lists; list < lists + MAX_LISTS && GET(list->descriptor); list++)
        if (read_descriptor(memory, list, &descriptor))
            return true;
    return false;
}

bool swvi_gdb_find(struct swvi_memory *memory, uintptr_t address, struct swvi_gdb_image *image)
{
    if (!swvi_gdb_has_entries(memory) || !swvi_map_once(&hints, sizeof(struct hint[BUCKETS][WAYS])))
        return false;
    for (struct list *list = lists; list < lists + MAX_LISTS && GET(list->descriptor); list++)
        learn_newest(memory, list);
    if (look_up(memory, address, image))
        return true;
    for (struct list *list = lists; list < lists + MAX_LISTS && GET(list->descriptor); list++)
        sweep(memory, list);
    return look_up(memory, address, image);
}
