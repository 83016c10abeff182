/* The .swv format, which docs/recording-format.md specifies. */
#ifndef SWV_PROFILE_RECORDING_RECORDING_H
#define SWV_PROFILE_RECORDING_RECORDING_H

#include "profile/recording/namings.h"

#define RECORDING_MAGIC "\x89SWV\r\n\x1a\n"
#define RECORDING_TRAILER "swv end\n"
#define RECORDING_MAX_SIZE ((uint64_t)4 << 30)

enum {
    RECORDING_MAJOR = 1,
    MAGIC_SIZE = sizeof RECORDING_MAGIC - 1,
    TRAILER_SIZE = sizeof RECORDING_TRAILER - 1,
    HEADER_SIZE = MAGIC_SIZE + 2,
    MAX_RECORD_SIZE = 1 << 20,
    MAX_STRETCHES = 1 << 16 /* that a writer puts in a Naming; so many always fit */
};

enum tag {
    TAG_STRING = 1,
    TAG_MODULE,
    TAG_FUNCTION,
    TAG_FRAME,
    TAG_ROOT,
    TAG_CALLS,
    TAG_THREAD,
    TAG_LABEL,
    TAG_NOTE,
    TAG_RUN,
    TAG_SAMPLE,
    TAG_CHECK,
    TAG_END,
    TAG_NAMING,
    TAG_LIVE,
    TAG_COUNT
};

/* How a record that is a row of numbers maps to a struct of model.h. */
struct layout {
    uint8_t table; /* the table that the record adds to, or TABLE_COUNT */
    uint8_t field_count;
    struct field {
        uint8_t offset, size;
        uint8_t refers_to; /* a table, or TABLE_COUNT for a plain number */
        bool is_flags;
    } fields[12];
};

/* Indexed by tag. field_count is 0 for a record that is not a plain row of numbers. */
extern const struct layout swvi_layouts[TAG_COUNT];

/* Appends records to a buffer, which its user writes out and empties. */
struct encoder {
    uint8_t *bytes;
    size_t size, capacity;
    size_t summed; /* how much of the buffer crc covers */
    uint32_t crc;
    uint32_t written[TABLE_COUNT]; /* the highest number that has been defined */
    uint64_t time_ns;              /* of the previous sample */
    int error;                     /* once set, nothing more is appended */
};

void swvi_encode_header(struct encoder *encoder, const swv_profile *profile);

/* Defines all that was added to the profile since the last call, other than samples. */
void swvi_encode_definitions(struct encoder *encoder, const swv_profile *profile);
void swvi_encode_run(struct encoder *encoder, const struct run_facts *run);
void swvi_encode_sample(struct encoder *encoder, const struct sample *sample);
/* Says that `count` samples were live, from the one with this number on. */
void swvi_encode_live(struct encoder *encoder, uint32_t first, uint32_t count);
void swvi_encode_naming(struct encoder *encoder, uint32_t frame, uint64_t from_ns,
                        const struct stretch *stretches, size_t count);

/*
 * Adds a checksum if any bytes are not yet covered by one. Call this or swvi_encode_end before
 * emptying the buffer.
 */
void swvi_encode_check(struct encoder *encoder);
void swvi_encode_end(struct encoder *encoder);
void swvi_encoder_empty(struct encoder *encoder);

/* As swv_profile_open, for bytes in memory. name is for messages. */
int swvi_recording_parse(const uint8_t *bytes, size_t size, const char *name, swv_profile **out,
                         swv_profile_error *error);

#endif
