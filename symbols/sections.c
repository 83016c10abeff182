#include "symbols/sections.h"

#include <libdeflate.h>
#include <string.h>
#include <sys/mman.h>

#define SECTION_ALIGNMENT ((size_t)16)

/* Real DWARF shrinks far less. A header that claims more may be damaged, and gets no room here. */
#define MOST_EXPANSION 64

/* These tell of variables and macros, or repeat what we take from the units and from .eh_frame. */
static bool is_unused(const char *kind)
{
    static const char *const unused[] = {"aranges", "frame", "loc",     "loclists",
                                         "macinfo", "macro", "pubnames"};
    for (size_t i = 0; i < ARRAY_LENGTH(unused); i++)
        if (strcmp(kind, unused[i]) == 0)
            return true;
    return false;
}

/* What follows ".debug_" in the section's name; NULL unless it is a debug section with contents. */
static const char *debug_kind(const struct image *image, Elf_Scn *section, GElf_Shdr *header)
{
    static const char prefix[] = ".debug_";
    size_t names;
    if (elf_getshdrstrndx(image->elf, &names) != 0 || !gelf_getshdr(section, header) ||
        header->sh_type != SHT_PROGBITS || header->sh_flags & SHF_ALLOC)
        return NULL;
    const char *name = elf_strptr(image->elf, names, header->sh_name);
    return name && strncmp(name, prefix, strlen(prefix)) == 0 ? name + strlen(prefix) : NULL;
}

/* The size of a debug section's contents, if zlib has compressed them; otherwise 0. */
static size_t inflated_size(const struct image *image, Elf_Scn *section, GElf_Shdr *header)
{
    Elf64_Chdr front;
    if (!debug_kind(image, section, header) || !(header->sh_flags & SHF_COMPRESSED) ||
        header->sh_size <= sizeof front ||
        !swvi_image_read_at(image, header->sh_offset, &front, sizeof front))
        return 0;
    bool is_sound =
        front.ch_type == ELFCOMPRESS_ZLIB && front.ch_size / MOST_EXPANSION <= header->sh_size;
    return is_sound ? front.ch_size : 0;
}

static size_t round_up(size_t size, size_t unit)
{
    return (size + unit - 1) / unit * unit;
}

/* One call for all the pages is cheaper than a fault for each. */
static bool map_room(struct image *image, size_t size)
{
    void *room =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (room == MAP_FAILED)
        return false;
    image->inflated = room;
    image->inflated_size = size;
    return true;
}

/* The compressed bytes are read to just after the place that they inflate into. */
static bool inflate_to(const struct image *image, const GElf_Shdr *header, char *to, size_t size)
{
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    const size_t front = sizeof(Elf64_Chdr);
    bool is_done = inflater &&
                   swvi_image_read_at(image, header->sh_offset, to + size, header->sh_size) &&
                   libdeflate_zlib_decompress(inflater, to + size + front, header->sh_size - front,
                                              to, size, NULL) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(inflater);
    return is_done;
}

/* libelf reads a section when it is first asked for the data, so it is told of just one byte. */
static void replace_contents(Elf_Scn *section, GElf_Shdr header, void *bytes, size_t size)
{
    header.sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
    header.sh_size = 1;
    Elf_Data *data = gelf_update_shdr(section, &header) ? elf_getdata(section, NULL) : NULL;
    if (data) {
        data->d_buf = bytes;
        data->d_size = size;
    }
}

static void hide_unused(const struct image *image)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));) {
        GElf_Shdr header;
        const char *kind = debug_kind(image, section, &header);
        if (kind && is_unused(kind)) {
            header.sh_type = SHT_NOBITS;
            gelf_update_shdr(section, &header);
        }
    }
}

static size_t room_needed(const struct image *image)
{
    size_t used = 0, needed = 0;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));) {
        GElf_Shdr header;
        size_t size = inflated_size(image, section, &header);
        if (size && needed < used + size + header.sh_size)
            needed = used + size + header.sh_size;
        used += round_up(size, SECTION_ALIGNMENT);
    }
    return needed;
}

void swvi_sections_prepare(struct image *image)
{
    hide_unused(image);
    size_t room = image->inflated || !swvi_image_whole(image) ? 0 : room_needed(image), used = 0;
    if (!room || !map_room(image, room))
        return;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));) {
        GElf_Shdr header;
        size_t size = inflated_size(image, section, &header);
        /* The file may have been written over since its sizes were added up. */
        if (!size || used + size + header.sh_size > room ||
            !inflate_to(image, &header, image->inflated + used, size))
            continue;
        replace_contents(section, header, image->inflated + used, size);
        used += round_up(size, SECTION_ALIGNMENT);
    }
}
