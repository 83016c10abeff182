#include "symbols/sectionless.h"

#include <stdlib.h>
#include <string.h>

#include "cfi/eh_frame.h"
#include "symbols/branch.h"

enum {
    /* Other sections refer to these by number. */
    SECTION_NAMES = 1,
    SECTION_STRINGS,
    SECTION_SYMBOLS,
    MOST_SECTIONS = 32
};

/* What is appended to the file. */
struct appendix {
    Elf64_Shdr sections[MOST_SECTIONS];
    char names[MOST_SECTIONS * 16];
};

struct mending {
    const uint8_t *file;
    size_t file_size;
    const Elf64_Phdr *headers, *headers_end;
    struct appendix appendix;
    size_t section_count, names_size;
};

/* The bytes of the file from that address to the end of its segment; none if it is in no segment.
 */
static struct bytes bytes_at(const struct mending *m, uint64_t address)
{
    for (const Elf64_Phdr *each = m->headers; each < m->headers_end; each++)
        if (each->p_type == PT_LOAD && address - each->p_vaddr < each->p_filesz &&
            each->p_offset <= m->file_size && each->p_filesz <= m->file_size - each->p_offset)
            return (struct bytes){m->file, each->p_offset + (address - each->p_vaddr),
                                  each->p_offset + each->p_filesz, false};
    return (struct bytes){.data = m->file, .failed = true};
}

/* The section is cut to what the file holds of it. */
static void add_section(struct mending *m, const char *name, Elf64_Shdr header)
{
    if (m->section_count == MOST_SECTIONS)
        return;
    struct bytes bytes = bytes_at(m, header.sh_addr);
    header.sh_offset = bytes.at;
    header.sh_flags |= SHF_ALLOC;
    if (!header.sh_addr && !(header.sh_flags & SHF_EXECINSTR))
        header.sh_size = 0;
    if (header.sh_size > bytes.end - bytes.at)
        header.sh_size = bytes.end - bytes.at;
    header.sh_size -= header.sh_entsize ? header.sh_size % header.sh_entsize : 0;
    header.sh_name = (uint32_t)m->names_size;
    memcpy(m->appendix.names + m->names_size, name, strlen(name) + 1);
    m->names_size += strlen(name) + 1;
    m->appendix.sections[m->section_count++] = header;
}

static uint64_t dynamic_value(const struct mending *m, uint64_t wanted)
{
    for (const Elf64_Phdr *each = m->headers; each < m->headers_end; each++) {
        struct bytes entries = bytes_at(m, each->p_vaddr);
        for (uint64_t tag; each->p_type == PT_DYNAMIC && (tag = bytes_unsigned(&entries, 8));) {
            uint64_t value = bytes_unsigned(&entries, 8);
            if (tag == wanted)
                return value;
        }
    }
    return 0;
}

/* The symbols end with the chain that the highest bucket leads to. */
static uint64_t count_by_gnu_hash(struct bytes table)
{
    uint64_t buckets = bytes_unsigned(&table, 4), first_hashed = bytes_unsigned(&table, 4);
    uint64_t filter_words = bytes_unsigned(&table, 4), last = 0;
    bytes_skip(&table, 4 + 8 * filter_words);
    while (buckets-- && !table.failed) {
        uint64_t start = bytes_unsigned(&table, 4);
        last = start > last ? start : last;
    }
    if (last < first_hashed)
        return first_hashed;
    bytes_skip(&table, 4 * (last - first_hashed));
    while (!(bytes_unsigned(&table, 4) & 1) && !table.failed)
        last++;
    return table.failed ? 0 : last + 1;
}

/* Only a hash table tells how many symbols there are. */
static uint64_t count_symbols(const struct mending *m)
{
    uint64_t gnu_hash = dynamic_value(m, DT_GNU_HASH), hash = dynamic_value(m, DT_HASH);
    if (!hash)
        return gnu_hash ? count_by_gnu_hash(bytes_at(m, gnu_hash)) : 0;
    struct bytes table = bytes_at(m, hash + 4);
    return bytes_unsigned(&table, 4);
}

static void add_table(struct mending *m, const char *name, uint32_t type, uint64_t tag,
                      uint64_t size, size_t entry_size)
{
    add_section(m, name,
                (Elf64_Shdr){.sh_type = type,
                             .sh_addr = dynamic_value(m, tag),
                             .sh_size = size,
                             .sh_link = type == SHT_DYNSYM ? SECTION_STRINGS : SECTION_SYMBOLS,
                             .sh_entsize = entry_size});
}

static void add_dynamic_tables(struct mending *m)
{
    uint64_t symbols = count_symbols(m);
    const size_t rela = sizeof(Elf64_Rela);
    add_table(m, ".dynstr", SHT_STRTAB, DT_STRTAB, dynamic_value(m, DT_STRSZ), 0);
    add_table(m, ".dynsym", SHT_DYNSYM, DT_SYMTAB, symbols * sizeof(Elf64_Sym), sizeof(Elf64_Sym));
    add_table(m, ".gnu.version", SHT_GNU_versym, DT_VERSYM, symbols * 2, 2);
    add_table(m, ".rela.dyn", SHT_RELA, DT_RELA, dynamic_value(m, DT_RELASZ), rela);
    add_table(m, ".rela.plt", SHT_RELA, DT_JMPREL, dynamic_value(m, DT_PLTRELSZ), rela);
}

static void add_plain(struct mending *m, const char *name, uint64_t address, uint64_t size,
                      uint64_t flags)
{
    add_section(
        m, name,
        (Elf64_Shdr){
            .sh_type = SHT_PROGBITS, .sh_flags = flags, .sh_addr = address, .sh_size = size});
}

static void add_unwind_data(struct mending *m, const Elf64_Phdr *index)
{
    struct bytes bytes = bytes_at(m, index->p_vaddr);
    struct swvi_section section = {
        .data = m->file + bytes.at, .size = bytes.end - bytes.at, .address = index->p_vaddr};
    struct swvi_eh_header header;
    if (swvi_eh_header_read(&section, 0, &header) < 0)
        return;
    bytes = bytes_at(m, header.eh_frame);
    section = (struct swvi_section){.data = m->file + bytes.at, .size = bytes.end - bytes.at};
    size_t size = 0;
    for (size_t next; (next = swvi_eh_record_end(&section, size));)
        size = next;
    add_plain(m, ".eh_frame_hdr", index->p_vaddr, index->p_filesz, 0);
    add_plain(m, ".eh_frame", header.eh_frame, size, 0);
}

/* The PLT's slots stand together, and nothing but its entries jumps through them. */
static void add_plt(struct mending *m, const Elf64_Phdr *code)
{
    struct bytes relocations = bytes_at(m, dynamic_value(m, DT_JMPREL));
    uint64_t lowest = UINT64_MAX, highest = 0, start = 0, end = 0;
    for (uint64_t left = dynamic_value(m, DT_PLTRELSZ) / sizeof(Elf64_Rela); left; left--) {
        uint64_t slot = bytes_unsigned(&relocations, 8);
        if (!bytes_skip(&relocations, sizeof(Elf64_Rela) - 8))
            return;
        lowest = slot < lowest ? slot : lowest;
        highest = slot > highest ? slot : highest;
    }
    uint64_t address = (code->p_vaddr + STUB_ALIGNMENT - 1) & -(uint64_t)STUB_ALIGNMENT, slot;
    struct bytes bytes = bytes_at(m, address);
    for (; bytes_left(&bytes); address += STUB_ALIGNMENT, bytes_skip(&bytes, STUB_ALIGNMENT)) {
        size_t size = swvi_stub_decode(m->file + bytes.at, bytes.end - bytes.at, address, &slot);
        if (size && slot >= lowest && slot <= highest && (!end || address == end)) {
            start = end ? start : address;
            end = address + size;
        }
    }
    if (end)
        add_plain(m, ".plt", start, end - start, 0);
}

static void add_segment(struct mending *m, const Elf64_Phdr *segment)
{
    if (segment->p_type == PT_LOAD && segment->p_flags & PF_X) {
        add_plain(m, ".text", segment->p_vaddr, segment->p_filesz, SHF_EXECINSTR);
        add_plt(m, segment);
    } else if (segment->p_type == PT_GNU_EH_FRAME) {
        add_unwind_data(m, segment);
    } else if (segment->p_type == PT_NOTE) {
        add_section(m, ".note",
                    (Elf64_Shdr){.sh_type = SHT_NOTE,
                                 .sh_addr = segment->p_vaddr,
                                 .sh_size = segment->p_filesz,
                                 .sh_addralign = segment->p_align == 8 ? 8 : 4});
    }
}

/* A symbol's section has the number that it had before, which says nothing now. */
static void renumber_symbols(const struct mending *m, uint8_t *file)
{
    const Elf64_Shdr *sections = m->appendix.sections, *table = &sections[SECTION_SYMBOLS];
    for (size_t at = table->sh_offset; at < table->sh_offset + table->sh_size;
         at += sizeof(Elf64_Sym)) {
        Elf64_Sym symbol;
        memcpy(&symbol, file + at, sizeof symbol);
        if (symbol.st_shndx == SHN_UNDEF || symbol.st_shndx >= SHN_LORESERVE)
            continue;
        symbol.st_shndx = SECTION_NAMES;
        for (size_t i = 0; i < m->section_count; i++)
            if (sections[i].sh_flags & SHF_EXECINSTR &&
                symbol.st_value - sections[i].sh_addr < sections[i].sh_size)
                symbol.st_shndx = (uint16_t)i;
        memcpy(file + at, &symbol, sizeof symbol);
    }
}

static void append_sections(struct mending *m, uint8_t *file, size_t at)
{
    m->section_count = SECTION_NAMES + 1;
    m->names_size = 1;
    add_dynamic_tables(m);
    for (const Elf64_Phdr *each = m->headers; each < m->headers_end; each++)
        add_segment(m, each);
    renumber_symbols(m, file);
    m->appendix.sections[SECTION_NAMES] =
        (Elf64_Shdr){.sh_type = SHT_STRTAB,
                     .sh_offset = at + offsetof(struct appendix, names),
                     .sh_size = m->names_size};
    memcpy(file + at, &m->appendix, sizeof m->appendix);
    Elf64_Ehdr *header = (Elf64_Ehdr *)file;
    header->e_shoff = at;
    header->e_shentsize = sizeof(Elf64_Shdr);
    header->e_shnum = (uint16_t)m->section_count;
    header->e_shstrndx = SECTION_NAMES;
}

void swvi_sectionless_mend(struct image *image)
{
    size_t sections, count, size = (size_t)image->status.st_size, end = (size + 7) / 8 * 8;
    if (elf_getshdrnum(image->elf, &sections) != 0 || sections || size < sizeof(Elf64_Ehdr))
        return;
    const Elf64_Phdr *headers = elf64_getphdr(image->elf);
    if (!headers || elf_getphdrnum(image->elf, &count) != 0)
        return;
    uint8_t *copy = calloc(1, end + sizeof(struct appendix));
    if (!copy || !swvi_image_read_at(image, 0, copy, size)) {
        free(copy);
        return;
    }
    struct mending m = {
        .file = copy, .file_size = size, .headers = headers, .headers_end = headers + count};
    append_sections(&m, copy, end);
    struct image mended;
    if (swvi_image_from_memory(&mended, (char *)copy, end + sizeof(struct appendix)) != 0)
        return;
    mended.status = image->status;
    mended.was_cut_short = !swvi_image_whole(image);
    swvi_image_close(image);
    *image = mended;
}
