#include "base/notes.h"

#include <string.h>

const Elf64_Phdr *swvi_segment_find(const Elf64_Phdr *headers, size_t count, uintptr_t address,
                                    size_t length)
{
    for (const Elf64_Phdr *header = headers; header < headers + count; header++) {
        uintptr_t offset = address - header->p_vaddr;
        if (header->p_type == PT_LOAD && offset < header->p_filesz &&
            length <= header->p_filesz - offset && header->p_flags & PF_R)
            return header;
    }
    return NULL;
}

const uint8_t *swvi_notes_search(const uint8_t *notes, size_t size, size_t align, const char *owner,
                                 uint32_t type, size_t *length)
{
    Elf64_Nhdr note;
    for (size_t at = 0; at + sizeof note <= size;) {
        memcpy(&note, notes + at, sizeof note);
        size_t contents = (at + sizeof note + note.n_namesz + align - 1) & -align;
        if (contents + note.n_descsz > size)
            break;
        if (note.n_type == type && note.n_namesz > strlen(owner) &&
            !memcmp(notes + at + sizeof note, owner, strlen(owner) + 1)) {
            *length = note.n_descsz;
            return notes + contents;
        }
        at = (contents + note.n_descsz + align - 1) & -align;
    }
    return NULL;
}

const uint8_t *swvi_note_find(const Elf64_Phdr *headers, size_t count, uintptr_t bias,
                              const char *owner, uint32_t type, size_t *length)
{
    for (const Elf64_Phdr *header = headers; header < headers + count; header++) {
        if (header->p_type != PT_NOTE ||
            !swvi_segment_find(headers, count, header->p_vaddr, header->p_filesz))
            continue;
        const uint8_t *found =
            swvi_notes_search((const uint8_t *)(bias + header->p_vaddr), header->p_filesz,
                              header->p_align == 8 ? 8 : 4, owner, type, length);
        if (found)
            return found;
    }
    return NULL;
}
