/*
 * The variables of a binary, as the part of a host that names is shown them. They come from the
 * file, which may be damaged in any way, and are relocated as if it were loaded at address 0.
 */
#ifndef SWV_HOSTS_FILE_DATA_H
#define SWV_HOSTS_FILE_DATA_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Stands for a pointer to something that another binary defines. */
#define SWVI_IMPORTED UINT64_MAX

struct swvi_file_data {
    uint64_t start; /* the address of words[0] */
    const uint64_t *words;
    size_t count;

    /* Whether a function begins at the address. */
    bool (*is_function)(const struct swvi_file_data *data, uint64_t address);

    /* Copies the text at the address. False unless it fits in `size` bytes, with its NUL. */
    bool (*read_text)(const struct swvi_file_data *data, uint64_t address, char *text, size_t size);
};

/* `count` words from an address, or NULL unless the data holds them all. */
static inline const uint64_t *swvi_file_words(const struct swvi_file_data *data, uint64_t address,
                                              size_t count)
{
    uint64_t index = (address - data->start) / sizeof *data->words;
    return address % sizeof *data->words == 0 && index < data->count && count <= data->count - index
               ? data->words + index
               : NULL;
}

#endif
