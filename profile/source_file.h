/* Reading a source file, both when it is noted in a recording and when a report prints it. */
#ifndef SWV_PROFILE_SOURCE_FILE_H
#define SWV_PROFILE_SOURCE_FILE_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

/* What a recording keeps of a function's file. */
struct swvi_source_file {
    const char *path; /* absolute */
    uint32_t crc;
    bool is_newer; /* it was written after its binary was, or after its script's process began */
};

/* Whether a function's source may name a file, and not a chunk of text. flags are SWV_FRAME_*. */
bool swvi_may_be_path(const char *source, uint32_t flags, bool is_script);

/*
 * Returns the text with a NUL, to be freed, and sets *status. Returns NULL and sets errno if the
 * file cannot be read, is not a regular one (ESPIPE), or is larger than 64 MiB (EFBIG).
 */
char *swvi_source_file_read(const char *path, struct stat *status);

uint32_t swvi_source_file_crc(const char *text, const struct stat *status);

#endif
