#include "jitreg/import/fde.h"

#include "cfi/bytes.h"

#define LONG_RECORD 0xffffffffU

/* Far above what a compiler writes for one function. It keeps garbage from costing memory. */
#define MAX_RECORD_BYTES (16U << 20)

#define POINTER_TEXT_RELATIVE 0x20

bool swvi_eh_record_at(struct swvi_memory *memory, uintptr_t address, struct swvi_eh_record *record)
{
    uint32_t short_length, back;
    if (!swvi_read_wild(memory, &short_length, address, sizeof short_length))
        return false;
    uint64_t length = short_length;
    uintptr_t id = address + sizeof short_length;
    if (short_length == LONG_RECORD) {
        if (!swvi_read_wild(memory, &length, id, sizeof length))
            return false;
        id += sizeof length;
    }
    if (length < sizeof back || length > MAX_RECORD_BYTES ||
        !swvi_read_wild(memory, &back, id, sizeof back))
        return false;
    /* libgcc takes the distance for signed, so a CIE may follow its FDE. */
    *record = (struct swvi_eh_record){.address = address,
                                      .size = id - address + length,
                                      .id_offset = id - address,
                                      .cie = back ? id - (uintptr_t)(int32_t)back : 0};
    return true;
}

static bool find_cie(struct swvi_memory *memory, const struct swvi_eh_record *fde,
                     struct swvi_eh_record *cie)
{
    return fde->cie && swvi_eh_record_at(memory, fde->cie, cie) && !cie->cie;
}

size_t swvi_lone_fde_size(struct swvi_memory *memory, const struct swvi_eh_record *fde)
{
    struct swvi_eh_record cie;
    return find_cie(memory, fde, &cie) ? cie.size + fde->size : 0;
}

/*
 * No linker leaves pointers that are relative to the code's section, so our reader does not know
 * them. This makes them plain offsets in the copy of a CIE, and says whether there were any.
 */
static bool drop_text_base(uint8_t *bytes, const struct swvi_eh_record *record)
{
    struct bytes cie = {.data = bytes, .at = record->id_offset + 4, .end = record->size};
    uint8_t version = bytes_u8(&cie);
    if (bytes_unsigned(&cie, 2) != ('z' | 'R' << 8) || bytes_u8(&cie) != 0)
        return false;
    bytes_uleb(&cie); /* the two alignments, the return address column, and the data's length */
    bytes_sleb(&cie);
    (void)(version == 1 ? bytes_u8(&cie) : bytes_uleb(&cie));
    bytes_uleb(&cie);
    if (!bytes_left(&cie) || (bytes[cie.at] & ~POINTER_FORMAT) != POINTER_TEXT_RELATIVE)
        return false;
    bytes[cie.at] &= POINTER_FORMAT;
    return true;
}

bool swvi_lone_fde_copy(struct swvi_memory *memory, const struct swvi_eh_record *fde,
                        struct swvi_eh_bases bases, uint8_t *bytes, size_t room,
                        struct swvi_lone_fde *lone)
{
    struct swvi_eh_record cie;
    if (!find_cie(memory, fde, &cie) || cie.size + fde->size > room ||
        !swvi_read_wild(memory, bytes, cie.address, cie.size) ||
        !swvi_read_wild(memory, bytes + cie.size, fde->address, fde->size))
        return false;
    uint32_t back = (uint32_t)(cie.size + fde->id_offset);
    memcpy(bytes + back, &back, sizeof back);
    bool from_text = drop_text_base(bytes, &cie);
    /* The FDE keeps its address, so its relative pointers hold. Those of a CIE are never used. */
    lone->section = (struct swvi_section){.data = bytes,
                                          .size = cie.size + fde->size,
                                          .address = fde->address + bases.shift - cie.size};
    size_t offset = cie.size;
    if (swvi_eh_next_fde(&lone->section, &offset, &lone->fde) != 1)
        return false;
    if (from_text)
        lone->fde.start += bases.text;
    return true;
}
