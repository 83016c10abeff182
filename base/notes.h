/* ELF notes of a loaded object. Signal-safe. */
#ifndef SWV_BASE_NOTES_H
#define SWV_BASE_NOTES_H

#include <elf.h>
#include <stddef.h>
#include <stdint.h>

/* The readable loaded segment that holds `length` bytes at a file address, or NULL. */
const Elf64_Phdr *swvi_segment_find(const Elf64_Phdr *headers, size_t count, uintptr_t address,
                                    size_t length);

/* The contents of the first note with this owner and type, or NULL. */
const uint8_t *swvi_note_find(const Elf64_Phdr *headers, size_t count, uintptr_t bias,
                              const char *owner, uint32_t type, size_t *length);

/* The same, among `size` bytes of notes that are aligned to `align`. */
const uint8_t *swvi_notes_search(const uint8_t *notes, size_t size, size_t align, const char *owner,
                                 uint32_t type, size_t *length);

#endif
