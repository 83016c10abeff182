#include "hosts/lua/name.h"

#define CUT_MARK "...#"
#define CUT_DIGITS 8
#define MAX_REST 1024

/*
 * The hash covers the name so far too, and with it any earlier cut. This is the deepest call of a
 * capture, so it cannot afford the stack that a struct swvi_digest needs.
 */
static bool mark_cut(char name[static SWVI_NAME_SIZE], swv_walk *walk, swvi_read_fn *read,
                     uintptr_t rest, size_t length)
{
    uint64_t hash = swvi_hash_bytes(length, name, SWVI_NAME_SIZE - 1);
    char piece[32];
    for (size_t at = 0; at < length && at < MAX_REST; at += sizeof piece) {
        size_t size = length - at < sizeof piece ? length - at : sizeof piece;
        if (!read(walk, piece, rest + at, size))
            return false;
        hash = swvi_hash_bytes(hash, piece, size);
    }
    char *end = name + swvi_utf8_whole_length(name, SWVI_NAME_SIZE - sizeof CUT_MARK - CUT_DIGITS);
    end = stpcpy(end, CUT_MARK);
    for (int i = 0; i < CUT_DIGITS; i++, hash >>= 4)
        *end++ = "0123456789abcdef"[hash & 0xf];
    *end = '\0';
    return true;
}

bool swvi_name_append_read(char name[static SWVI_NAME_SIZE], swv_walk *walk, swvi_read_fn *read,
                           uintptr_t from, size_t length)
{
    size_t used = strlen(name), room = SWVI_NAME_SIZE - 1 - used;
    size_t kept = length < room ? length : room;
    bool is_read = length && (!kept || read(walk, name + used, from, kept));
    name[used + (is_read ? kept : 0)] = '\0';
    return is_read && (kept == length || mark_cut(name, walk, read, from + kept, length - kept));
}
