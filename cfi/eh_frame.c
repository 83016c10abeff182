/* The records of .eh_frame and .debug_frame, and the index in .eh_frame_hdr. */
#include "cfi/eh_frame.h"

#include <errno.h>

#include "cfi/bytes.h"

#define LONG_RECORD 0xffffffffU
#define MAX_AUGMENTATION 8

/* A record after its length and its id. */
struct record {
    struct bytes body;
    bool is_cie;
    size_t cie; /* of an FDE: the offset of its CIE */
};

/* Returns 1, 0 for the terminator, or -EBADMSG. */
static int open_record(const struct swvi_section *section, size_t offset, struct record *record)
{
    struct bytes *body = &record->body;
    *body = (struct bytes){.data = section->data, .at = offset, .end = section->size};
    uint64_t length = bytes_unsigned(body, 4);
    bool is_long = length == LONG_RECORD;
    if (is_long)
        length = bytes_unsigned(body, 8);
    if (body->failed || length > body->end - body->at)
        return -EBADMSG;
    size_t here = body->at;
    body->end = here + length;
    if (section->is_debug_frame) {
        record->cie = is_long ? bytes_unsigned(body, 8) : (uint64_t)bytes_signed(body, 4);
        record->is_cie = record->cie == UINT64_MAX;
    } else {
        record->cie = here - bytes_unsigned(body, 4);
        record->is_cie = record->cie == here;
    }
    return !length ? 0 : body->failed ? -EBADMSG : 1;
}

size_t swvi_eh_record_end(const struct swvi_section *section, size_t offset)
{
    struct record record;
    int result = open_record(section, offset, &record);
    /* .debug_frame has no terminator, and zeros in it are padding. */
    return result == 1 || (result == 0 && section->is_debug_frame) ? record.body.end : 0;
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
    struct record record;
    if (open_record(section, offset, &record) != 1 || !record.is_cie)
        return -EBADMSG;
    struct bytes cie = record.body;
    uint8_t version = bytes_u8(&cie);
    char letters[MAX_AUGMENTATION + 1] = "";
    for (size_t i = 0; (letters[i] = (char)bytes_u8(&cie)); i++)
        if (i == MAX_AUGMENTATION)
            return -EBADMSG;
    /* In .debug_frame, a signal frame's letter stands alone. */
    bool has_data = letters[0] == 'z', is_signal = letters[0] == 'S' && !letters[1];
    if ((version != 1 && version != 3 && version != 4) || (letters[0] && !has_data && !is_signal))
        return -EBADMSG;
    /* Version 4 gives the sizes of an address and of a segment selector. */
    if (version == 4) {
        unsigned address_size = bytes_u8(&cie), selector_size = bytes_u8(&cie);
        if (address_size != sizeof(uintptr_t) || selector_size)
            return -EBADMSG;
    }

    uint64_t code_align = bytes_uleb(&cie);
    int64_t data_align = bytes_sleb(&cie);
    uint64_t ra_column = version == 1 ? bytes_u8(&cie) : bytes_uleb(&cie);
    *fde = (struct swvi_fde){.code_align = (uint32_t)code_align,
                             .data_align = (int32_t)data_align,
                             .ra_column = (uint8_t)ra_column,
                             .signal = is_signal};
    if (has_data)
        read_augmentation(&cie, letters + 1, fde);
    fde->cie_program = cie.at;
    fde->cie_program_end = cie.end;
    if (cie.failed || code_align != fde->code_align || data_align != fde->data_align ||
        ra_column >= ARCH_REG_COUNT)
        return -EBADMSG;
    return has_data;
}

static int read_fde(const struct swvi_section *section, struct record *record, struct swvi_fde *fde)
{
    struct bytes *body = &record->body;
    int augmented = read_cie(section, record->cie, fde);
    if (augmented < 0)
        return augmented;
    fde->start = swvi_eh_code_address(section, body, fde->pointer_encoding);
    fde->length = bytes_formatted(body, fde->pointer_encoding);
    if (augmented)
        bytes_skip(body, bytes_uleb(body));
    fde->program = body->at;
    fde->program_end = body->end;
    return body->failed || fde->start + fde->length < fde->start ? -EBADMSG : 0;
}

int swvi_eh_read_fde(const struct swvi_section *section, size_t offset, struct swvi_fde *fde)
{
    struct record record;
    if (open_record(section, offset, &record) != 1 || record.is_cie)
        return -EBADMSG;
    return read_fde(section, &record, fde);
}

int swvi_eh_next_fde(const struct swvi_section *section, size_t *offset, struct swvi_fde *fde)
{
    while (*offset != section->size) {
        struct record record;
        int result = open_record(section, *offset, &record);
        if (result != 1)
            return result;
        *offset = record.body.end;
        if (!record.is_cie)
            return read_fde(section, &record, fde) < 0 ? -EBADMSG : 1;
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

int swvi_eh_header_read(const struct swvi_section *section, size_t offset,
                        struct swvi_eh_header *header)
{
    struct bytes bytes = {.data = section->data, .at = offset, .end = section->size};
    uint8_t version = bytes_u8(&bytes), frame_encoding = bytes_u8(&bytes);
    uint8_t count_encoding = bytes_u8(&bytes), table_encoding = bytes_u8(&bytes);
    *header = (struct swvi_eh_header){.address = section->address + offset};
    if ((frame_encoding & ~POINTER_FORMAT) == POINTER_DATA_RELATIVE)
        header->eh_frame = header->address + bytes_formatted(&bytes, frame_encoding);
    else if (frame_encoding != POINTER_OMITTED)
        header->eh_frame = bytes_pointer(&bytes, frame_encoding, section->address);
    /* A linker leaves the table out when it could not make sense of the FDEs itself. */
    if (count_encoding != POINTER_OMITTED &&
        table_encoding == (POINTER_DATA_RELATIVE | POINTER_S32))
        header->count = bytes_formatted(&bytes, count_encoding);
    if (bytes.failed || version != 1 ||
        header->count > (bytes.end - bytes.at) / sizeof(struct index_entry))
        return -EBADMSG;
    header->table = section->data + bytes.at;
    return 0;
}

uintptr_t swvi_eh_header_search(const struct swvi_eh_header *header, uintptr_t pc, uintptr_t *start)
{
    intptr_t wanted = (intptr_t)(pc - header->address);
    if (header->count == 0 || index_entry(header->table, 0).start > wanted)
        return 0;
    size_t first = 0;
    for (size_t half, count = header->count; (half = count / 2); count -= half) {
        /* A large index is mostly out of the caches, so the next steps' entries are fetched. */
        const size_t entry_size = sizeof(struct index_entry);
        for (size_t eighth = 1; eighth < 8; eighth++)
            __builtin_prefetch(header->table + (first + count * eighth / 8) * entry_size);
        first += index_entry(header->table, first + half).start <= wanted ? half : 0;
    }
    struct index_entry entry = index_entry(header->table, first);
    *start = header->address + (uintptr_t)entry.start;
    return header->address + (uintptr_t)entry.fde;
}
