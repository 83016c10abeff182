/* The records of .eh_frame, and the index in .eh_frame_hdr. */
#include "cfi/eh_frame.h"

#include <errno.h>

#include "cfi/bytes.h"

#define LONG_RECORD 0xffffffffU
#define MAX_AUGMENTATION 8

/* Limits the cursor to the record at offset. Returns 1, 0 for the terminator, or -EBADMSG. */
static int open_record(const struct swvi_section *section, size_t offset, struct bytes *record)
{
    *record = (struct bytes){.data = section->data, .at = offset, .end = section->size};
    uint64_t length = bytes_unsigned(record, 4);
    if (length == LONG_RECORD)
        length = bytes_unsigned(record, 8);
    if (record->failed || length > record->end - record->at)
        return -EBADMSG;
    record->end = record->at + length;
    return length != 0;
}

static void read_augmentation(struct bytes *cie, const char *letters, struct swvi_fde *fde)
{
    uint64_t length = bytes_uleb(cie);
    struct bytes data = *cie;
    bytes_skip(cie, length);
    data.end = cie->at;
    for (; *letters; letters++) {
        if (*letters == 'R')
            fde->pointer_encoding = bytes_u8(&data);
        else if (*letters == 'P')
            bytes_formatted(&data, bytes_u8(&data));
        else if (*letters == 'L')
            bytes_u8(&data);
        else if (*letters == 'S')
            fde->signal = true;
        else if (*letters != 'B' && *letters != 'G') /* aarch64's signing key, and tagged stacks */
            data.failed = true;
    }
    cie->failed |= data.failed;
}

/* Returns whether the CIE's FDEs carry augmentation data, or -EBADMSG. */
static int read_cie(const struct swvi_section *section, size_t offset, struct swvi_fde *fde)
{
    struct bytes cie;
    if (open_record(section, offset, &cie) != 1 || bytes_unsigned(&cie, 4) != 0)
        return -EBADMSG;
    uint8_t version = bytes_u8(&cie);
    char letters[MAX_AUGMENTATION + 1] = "";
    for (size_t i = 0; (letters[i] = (char)bytes_u8(&cie)); i++)
        if (i == MAX_AUGMENTATION)
            return -EBADMSG;
    if ((version != 1 && version != 3) || (letters[0] && letters[0] != 'z'))
        return -EBADMSG;

    uint64_t code_align = bytes_uleb(&cie);
    int64_t data_align = bytes_sleb(&cie);
    uint64_t ra_column = version == 1 ? bytes_u8(&cie) : bytes_uleb(&cie);
    *fde = (struct swvi_fde){.code_align = (uint32_t)code_align,
                             .data_align = (int32_t)data_align,
                             .ra_column = (uint8_t)ra_column};
    if (letters[0])
        read_augmentation(&cie, letters + 1, fde);
    fde->cie_program = cie.at;
    fde->cie_program_end = cie.end;
    if (cie.failed || code_align != fde->code_align || data_align != fde->data_align ||
        ra_column >= ARCH_REG_COUNT)
        return -EBADMSG;
    return letters[0] != 0;
}

/* Returns 1 for an FDE, 0 for a CIE, or -EBADMSG. */
static int read_fde(const struct swvi_section *section, struct bytes *record, struct swvi_fde *fde)
{
    size_t here = record->at;
    uint64_t back = bytes_unsigned(record, 4);
    if (record->failed || back > here)
        return -EBADMSG;
    if (back == 0)
        return 0;
    int augmented = read_cie(section, here - back, fde);
    if (augmented < 0)
        return augmented;
    fde->start = bytes_pointer(record, fde->pointer_encoding, section->address);
    fde->length = bytes_formatted(record, fde->pointer_encoding);
    if (augmented)
        bytes_skip(record, bytes_uleb(record));
    fde->program = record->at;
    fde->program_end = record->end;
    return record->failed || fde->start + fde->length < fde->start ? -EBADMSG : 1;
}

int swvi_eh_next_fde(const struct swvi_section *section, size_t *offset, struct swvi_fde *fde)
{
    while (*offset != section->size) {
        struct bytes record;
        int result = open_record(section, *offset, &record);
        if (result != 1)
            return result;
        *offset = record.end;
        result = read_fde(section, &record, fde);
        if (result != 0)
            return result;
    }
    return 0;
}

struct index_entry {
    int32_t start, fde; /* from the header */
};

static struct index_entry index_entry(const uint8_t *table, size_t index)
{
    struct index_entry entry;
    memcpy(&entry, table + index * sizeof entry, sizeof entry);
    return entry;
}

int swvi_eh_search(const struct swvi_section *section, size_t header, uintptr_t pc,
                   struct swvi_fde *fde)
{
    struct bytes bytes = {.data = section->data, .at = header, .end = section->size};
    uint8_t version = bytes_u8(&bytes), frame_encoding = bytes_u8(&bytes);
    uint8_t count_encoding = bytes_u8(&bytes), table_encoding = bytes_u8(&bytes);
    /* A linker leaves the table out when it could not make sense of the FDEs itself. */
    if (version == 1 && count_encoding == POINTER_OMITTED)
        return -ENOENT;
    bytes_formatted(&bytes, frame_encoding);
    uint64_t count = bytes_formatted(&bytes, count_encoding);
    if (bytes.failed || version != 1 || table_encoding != (POINTER_DATA_RELATIVE | POINTER_S32) ||
        count > (bytes.end - bytes.at) / sizeof(struct index_entry))
        return -EBADMSG;

    const uint8_t *table = section->data + bytes.at;
    uintptr_t origin = section->address + header;
    intptr_t wanted = (intptr_t)(pc - origin);
    if (count == 0 || index_entry(table, 0).start > wanted)
        return -ENOENT;
    size_t first = 0;
    for (size_t half; (half = count / 2); count -= half)
        first += index_entry(table, first + half).start <= wanted ? half : 0;

    struct index_entry entry = index_entry(table, first);
    struct bytes record;
    if (open_record(section, header + (size_t)entry.fde, &record) != 1 ||
        read_fde(section, &record, fde) != 1 || fde->start != origin + (uintptr_t)entry.start)
        return -EBADMSG;
    return 0;
}
