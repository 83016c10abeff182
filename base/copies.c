#include "base/copies.h"

#include <link.h>
#include <stdatomic.h>
#include <string.h>

#include "base/loader.h"
#include "base/notes.h"

#define NOTE_OWNER "stackweave"
#define NOTE_DIRECTORY_V1 1

__attribute__((weak, visibility("hidden"))) struct swvi_directory swvi_own_directory;

/*
 * The directory of owners that this copy has joined. Other copies find this variable through the
 * note below, which holds the distance from the note to the variable.
 */
__attribute__((used, weak, visibility("hidden"))) _Atomic(struct swvi_directory *) swvi_directory;

__asm__(".pushsection .note.stackweave, \"a\", %note\n"
        ".balign 4\n"
        ".long 11, 4, 1\n"
        ".asciz \"" NOTE_OWNER "\"\n"
        ".balign 4\n"
        ".long swvi_directory - .\n"
        ".popsection\n");

static int find_directory(struct dl_phdr_info *object, size_t size, void *found)
{
    (void)size;
    size_t length;
    const uint8_t *note = swvi_note_find(object->dlpi_phdr, object->dlpi_phnum, object->dlpi_addr,
                                         NOTE_OWNER, NOTE_DIRECTORY_V1, &length);
    int32_t distance;
    if (!note || length != sizeof distance)
        return 0;
    memcpy(&distance, note, sizeof distance);
    struct swvi_directory *directory =
        *(_Atomic(struct swvi_directory *) *)((uintptr_t)note + distance);
    *(struct swvi_directory **)found = directory;
    return directory != NULL;
}

/*
 * Keeps this copy from being unloaded, since it may own a service or leave callbacks with an owner.
 * Our own libraries are linked with -z nodelete, but a plugin that links us statically may not be.
 */
static void stay_loaded(void)
{
    Dl_info info;
    struct link_map *map;
    if (dladdr1(&swvi_own_directory, &info, (void **)&map, RTLD_DL_LINKMAP) && map->l_name[0])
        swvi_dlopen(map->l_name, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

/* The loader runs constructors one at a time, so two copies never both find no directory. */
const void *swvi_copies_claim(enum swvi_service service, const void *table)
{
    static bool joined;
    if (!joined) {
        joined = true;
        struct swvi_directory *found = NULL;
        dl_iterate_phdr(find_directory, &found);
        swvi_directory = found ? found : &swvi_own_directory;
        stay_loaded();
    }
    const void *owner = NULL;
    return atomic_compare_exchange_strong(&swvi_directory->tables[service], &owner, table) ? table
                                                                                           : owner;
}

const void *swvi_copies_overlay(void *fallbacks, const void *owners)
{
    size_t our_size = *(size_t *)fallbacks, their_size = owners ? *(const size_t *)owners : 0;
    size_t shared = their_size < our_size ? their_size : our_size, first = sizeof(size_t);
    if (shared > first)
        memcpy((char *)fallbacks + first, (const char *)owners + first, shared - first);
    return fallbacks;
}

const void *swvi_copies_join(enum swvi_service service, const void *ours, void *fallbacks)
{
    const void *owners = swvi_copies_claim(service, ours);
    return owners == ours ? ours : swvi_copies_overlay(fallbacks, owners);
}
