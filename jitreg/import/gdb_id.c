/*
 * A JIT that frees some code and makes more often gets the same addresses again, for the code, the
 * image and the entry alike. So only the bytes tell an image from the last one, and they are hashed
 * for each sample, unless something cheaper proves that they are the same.
 */
#include "jitreg/import/gdb_id.h"

#include "jitreg/import/frames.h"
#include "jitreg/import/gdb_list.h"
#include "jitreg/import/scratch.h"
#include "jitreg/lookup.h"

/* A larger image is recognised by a part of it: see hash_outline. */
#define MOST_HASHED_BYTES (128U * 1024)

/* So few take hardly longer to hash than to find. */
#define FEW_BYTES (8U * 1024)

_Static_assert(IMAGE_PIECE_BYTES <= SCRATCH_BYTES, "a piece must fit into a buffer");

/* Ids, by a key that changes whenever the image does. A torn entry matches no key. */
static struct {
    _Atomic uint64_t id, key_xor_id;
} known[1024];

bool swvi_image_reader_open(struct swvi_image_reader *reader)
{
    *reader = (struct swvi_image_reader){0};
    if (swvi_gdb_has_entries(&reader->memory))
        reader->buffer = swvi_scratch_take();
    return reader->buffer;
}

void swvi_image_reader_close(struct swvi_image_reader *reader)
{
    swvi_scratch_give_back(reader->buffer);
}

bool swvi_image_reader_piece(struct swvi_image_reader *reader, uint32_t index,
                             struct swvi_image_piece *piece)
{
    *piece = (struct swvi_image_piece){reader->id, (uint32_t)reader->image.size, index};
    return swvi_gdb_image_read(&reader->memory, &reader->image, reader->buffer,
                               (uint64_t)index * IMAGE_PIECE_BYTES, swvi_piece_size(piece));
}

static uint64_t hash_whole(struct swvi_image_reader *reader)
{
    uint64_t id = 0;
    struct swvi_image_piece piece;
    for (uint32_t i = 0; i < swvi_piece_count((uint32_t)reader->image.size); i++) {
        if (!swvi_image_reader_piece(reader, i, &piece))
            return 0;
        id = swvi_image_id_add(id, reader->buffer, swvi_piece_size(&piece));
    }
    return id;
}

static uint64_t hash_part(struct swvi_image_reader *reader, uint64_t hash, uint64_t offset,
                          size_t size)
{
    for (size_t done = 0; done < size; done += SCRATCH_BYTES) {
        size_t length = size - done < SCRATCH_BYTES ? size - done : SCRATCH_BYTES;
        if (swvi_gdb_image_read(&reader->memory, &reader->image, reader->buffer, offset + done,
                                length))
            hash = swvi_hash_bytes(hash, reader->buffer, length);
    }
    return hash;
}

/* All of a section, or both of its ends if it is over the limit. */
static uint64_t hash_section(struct swvi_image_reader *reader, uint64_t hash,
                             const Elf64_Shdr *section, size_t limit)
{
    if (section->sh_size <= limit)
        return hash_part(reader, hash, section->sh_offset, section->sh_size);
    hash = hash_part(reader, hash, section->sh_offset, limit / 2);
    return hash_part(reader, hash, section->sh_offset + section->sh_size - limit / 2, limit / 2);
}

/* The header of each section, the symbols with their names, and some of the DWARF. */
static uint64_t hash_outline(struct swvi_image_reader *reader)
{
    uint64_t hash = 0;
    unsigned tables = 0, others = 0;
    Elf64_Shdr section;
    for (uint32_t i = 1; swvi_gdb_image_section(&reader->memory, &reader->image, i, &section);
         i++) {
        hash = swvi_hash_bytes(hash, &section, sizeof section);
        if ((section.sh_type == SHT_SYMTAB || section.sh_type == SHT_STRTAB) && tables++ < 3)
            hash = hash_section(reader, hash, &section, MOST_HASHED_BYTES);
        else if (section.sh_type == SHT_PROGBITS && !(section.sh_flags & SHF_ALLOC) &&
                 others++ < 16)
            hash = hash_section(reader, hash, &section, FEW_BYTES);
    }
    return hash;
}

/*
 * Whether the code has an FDE of its own from __register_frame. It cannot be freed, or replaced,
 * without a change in swvi_imports_dropped then. An FDE for a whole arena proves nothing.
 */
static bool is_watched(const struct swvi_gdb_image *image, uintptr_t address)
{
    struct swvi_read read;
    swvi_read_begin(&read);
    const struct swvi_imported_function *function = swvi_imported_find(address);
    bool watched = function && function->range.start >= image->code_start &&
                   function->range.end <= image->code_start + image->code_size;
    swvi_read_end(&read);
    return watched;
}

static uint64_t hash_once(struct swvi_image_reader *reader, uint64_t proof)
{
    const struct swvi_gdb_image *image = &reader->image;
    uint64_t key = swvi_hash(swvi_hash(swvi_hash(1, proof), image->address), image->size);
    size_t slot = key % ARRAY_LENGTH(known);
    uint64_t id = known[slot].id;
    if (id && (id ^ known[slot].key_xor_id) == key)
        return id;
    id = hash_whole(reader);
    known[slot].id = id;
    known[slot].key_xor_id = key ^ id;
    return id;
}

static uint64_t identify(struct swvi_image_reader *reader, uintptr_t address)
{
    const struct swvi_gdb_image *image = &reader->image;
    /* The image's memory may be used again while its old code stays, so the code is named too. */
    if (image->size > FEW_BYTES && is_watched(image, address))
        return hash_once(reader, swvi_hash(swvi_hash(2, swvi_imports_dropped), image->code_start));
    return image->size <= MOST_HASHED_BYTES ? hash_whole(reader)
                                            : hash_once(reader, hash_outline(reader));
}

uint64_t swvi_image_reader_find(struct swvi_image_reader *reader, const swv_frame *frame)
{
    struct swvi_gdb_image *image = &reader->image;
    uintptr_t address = frame->flags & SWV_FRAME_EXACT_PC ? frame->pc : frame->pc - 1;
    if (reader->id && address - image->code_start < image->code_size)
        return reader->id;
    reader->id = 0;
    if (!swvi_gdb_find(&reader->memory, address, image))
        return 0;
    size_t slot = swvi_hash(0, image->address) % ARRAY_LENGTH(reader->seen);
    if (reader->seen[slot].address != image->address) {
        reader->seen[slot].address = image->address;
        reader->seen[slot].id = identify(reader, address);
    }
    return reader->id = reader->seen[slot].id;
}
