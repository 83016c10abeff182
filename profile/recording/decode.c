/*
 * Reading a .swv file. Nothing in it is trusted: what passes these checks is safe for the rest of
 * the code to use.
 */
#include "profile/recording/recording.h"
#include "profile/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

struct cursor {
    const uint8_t *at, *end;
    bool ran_out, overflowed;
};

struct decoder {
    swv_profile *profile;
    struct namings namings;
    const uint8_t *record; /* the one being read */
    const uint8_t *summed; /* crc covers all before this */
    uint32_t crc;
    uint64_t time_ns;
    bool after_check, ended;
    int code; /* the first fault, and its cause */
    const char *cause;
};

static void refuse(struct decoder *decoder, int code, const char *cause)
{
    if (!decoder->code) {
        decoder->code = code;
        decoder->cause = cause;
    }
}

static uint64_t take_number(struct cursor *cursor)
{
    uint64_t value = 0;
    for (unsigned shift = 0; cursor->at < cursor->end; shift += 7) {
        uint8_t byte = *cursor->at++;
        if (shift == 63 && byte > 1) {
            cursor->overflowed = true;
            return 0;
        }
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    cursor->ran_out = true;
    return 0;
}

/* Fields that a record leaves out at its end are 0. */
static uint64_t take_field(struct decoder *decoder, struct cursor *body, uint64_t max)
{
    uint64_t value = body->at < body->end ? take_number(body) : 0;
    if (body->ran_out || body->overflowed || value > max) {
        refuse(decoder, -EBADMSG, "a number is malformed or out of range");
        return 0;
    }
    return value;
}

static uint32_t take_reference(struct decoder *decoder, struct cursor *body, enum table_name table,
                               bool required)
{
    uint64_t number = take_field(decoder, body, UINT64_MAX);
    if (number >= count_of(decoder->profile, table) || (required && !number)) {
        refuse(decoder, -EBADMSG, "a record refers to something that is not defined");
        return 0;
    }
    return (uint32_t)number;
}

static void take_item(struct decoder *decoder, struct cursor *body, enum tag tag, void *item)
{
    const struct layout *layout = &swvi_layouts[tag];
    for (const struct field *field = layout->fields; field < layout->fields + layout->field_count;
         field++) {
        uint64_t value = field->refers_to == TABLE_COUNT
                             ? take_field(decoder, body, UINT64_MAX)
                             : take_reference(decoder, body, field->refers_to, false);
        /*
         * Flags that do not fit the field belong to a later version, and are dropped. A number that
         * does not fit becomes the field's largest, so that it cannot pass for a small one.
         */
        if (!field->is_flags && field->size < sizeof value && value >> 8 * field->size)
            value = UINT64_MAX;
        memcpy((char *)item + field->offset, &value, field->size);
    }
}

static void read_definition(struct decoder *decoder, struct cursor *body, enum tag tag)
{
    union {
        struct module module;
        struct function function;
        struct frame frame;
        struct stack stack;
        struct thread thread;
        struct label label;
        struct note note;
    } item;
    memset(&item, 0, sizeof item);
    take_item(decoder, body, tag, &item);

    swv_profile *profile = decoder->profile;
    if (tag == TAG_FRAME && item.frame.kind > SWV_KIND_JIT)
        item.frame.kind = SWV_KIND_NATIVE;
    if (tag == TAG_THREAD && count_of(profile, THREADS) == MAX_THREADS)
        refuse(decoder, -EFBIG, "it has more than 16,777,215 threads");
    if (tag == TAG_LABEL) {
        item.label.length = label_at(profile, item.label.rest)->length + 1;
        if (item.label.length > MAX_LABELS)
            refuse(decoder, -EFBIG, "a sample has more than 256 labels");
    }
    swvi_rows_append(&profile->tables[swvi_layouts[tag].table], &item);
}

static void read_string(struct decoder *decoder, const struct cursor *body)
{
    size_t length = (size_t)(body->end - body->at);
    if (length > MAX_STRING)
        refuse(decoder, -EFBIG, "a string is longer than 16,384 bytes");
    else if (memchr(body->at, '\0', length))
        refuse(decoder, -EBADMSG, "a string holds a zero byte");
    else
        swvi_texts_append(&decoder->profile->tables[STRINGS], (const char *)body->at, length);
}

static void read_calls(struct decoder *decoder, struct cursor *body)
{
    uint32_t parent = take_reference(decoder, body, STACKS, true);
    uint64_t count = take_field(decoder, body, MAX_RECORD_SIZE);
    struct stack stack = *stack_at(decoder->profile, parent);
    if (stack.depth + count > MAX_DEPTH)
        refuse(decoder, -EFBIG, "a stack is deeper than 32,768 frames");
    for (; count && !decoder->code; count--) {
        stack.parent = parent;
        stack.frame = take_reference(decoder, body, FRAMES, true);
        stack.depth++;
        parent = swvi_rows_append(&decoder->profile->tables[STACKS], &stack);
    }
}

static void read_sample(struct decoder *decoder, struct cursor *body)
{
    struct sample sample = {0};
    sample.thread = take_reference(decoder, body, THREADS, true);
    sample.stack = take_reference(decoder, body, STACKS, true);
    uint64_t zigzag = take_field(decoder, body, UINT64_MAX);
    sample.time_ns = decoder->time_ns += zigzag >> 1 ^ -(zigzag & 1);
    uint64_t activity = take_field(decoder, body, UINT64_MAX);
    sample.activity = activity < ACTIVITY_UNKNOWN ? activity : SWV_ACTIVITY_NATIVE;
    sample.weight = (uint32_t)take_field(decoder, body, UINT32_MAX - 1) + 1;
    sample.labels = take_reference(decoder, body, LABELS, false);
    if (!decoder->profile->run.period_ns)
        refuse(decoder, -EBADMSG, "a sample comes before the facts of the run");
    swvi_rows_append(&decoder->profile->tables[SAMPLES], &sample);
}

static void read_live(struct decoder *decoder, struct cursor *body)
{
    uint32_t number = take_reference(decoder, body, SAMPLES, true);
    if (number)
        ROW_AT(&decoder->profile->tables[SAMPLES], struct sample, number)->is_live = true;
}

static void read_naming(struct decoder *decoder, struct cursor *body)
{
    uint32_t frame = take_reference(decoder, body, FRAMES, true);
    uint64_t from_ns = take_field(decoder, body, UINT64_MAX);
    uint64_t count = take_field(decoder, body, UINT64_MAX);
    if (!decoder->code)
        swvi_namings_begin(&decoder->namings, frame, from_ns);
    for (; count && body->at < body->end && !decoder->code; count--) {
        uint64_t length_ns = take_field(decoder, body, UINT64_MAX);
        swvi_namings_extend(&decoder->namings, frame, length_ns,
                            take_reference(decoder, body, FRAMES, false));
    }
}

static void read_check(struct decoder *decoder, struct cursor *body)
{
    decoder->crc = (uint32_t)crc32_z(decoder->crc, decoder->summed,
                                     (size_t)(decoder->record - decoder->summed));
    decoder->summed = decoder->record;
    if (take_field(decoder, body, UINT32_MAX) != decoder->crc)
        refuse(decoder, -EBADMSG, "the bytes before this do not match their checksum");
}

static bool ends_with_trailer(const uint8_t *start, const uint8_t *end)
{
    return end - start >= TRAILER_SIZE &&
           /* NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): there are bytes before it */
           memcmp(end - TRAILER_SIZE, RECORDING_TRAILER, TRAILER_SIZE) == 0;
}

/*
 * A checksum record must come just before the end record. Otherwise, damage to that checksum's tag
 * would leave some bytes unchecked.
 */
static void read_end(struct decoder *decoder, const struct cursor *body)
{
    if (!decoder->after_check || body->end - body->at != TRAILER_SIZE ||
        !ends_with_trailer(body->at, body->end))
        refuse(decoder, -EBADMSG, "its end is damaged");
    decoder->ended = true;
}

static void read_record(struct decoder *decoder, uint64_t tag, struct cursor *body)
{
    switch (tag) {
    case 0:
        refuse(decoder, -EBADMSG, "a record has no type");
        break;
    case TAG_STRING:
        read_string(decoder, body);
        break;
    case TAG_CALLS:
        read_calls(decoder, body);
        break;
    case TAG_SAMPLE:
        read_sample(decoder, body);
        break;
    case TAG_RUN:
        take_item(decoder, body, TAG_RUN, &decoder->profile->run);
        if (!decoder->profile->run.period_ns)
            refuse(decoder, -EBADMSG, "the sampling period is 0");
        break;
    case TAG_NAMING:
        read_naming(decoder, body);
        break;
    case TAG_LIVE:
        read_live(decoder, body);
        break;
    case TAG_CHECK:
        read_check(decoder, body);
        break;
    case TAG_END:
        read_end(decoder, body);
        break;
    default:
        /* Other tags belong to a later minor version. */
        if (tag < TAG_COUNT)
            read_definition(decoder, body, (enum tag)tag);
    }
}

static void read_records(struct decoder *decoder, struct cursor file)
{
    /* After a loss of power, a file may be all zeros from some byte to its end. */
    const uint8_t *padded_end = file.end;
    while (file.end > file.at && !file.end[-1])
        file.end--;
    while (!decoder->code && !decoder->ended && file.at < file.end) {
        decoder->record = file.at;
        uint64_t tag = take_number(&file), size = take_number(&file);
        if (file.overflowed || size > MAX_RECORD_SIZE) {
            refuse(decoder, -EBADMSG, "a record is longer than 1 MiB");
            return;
        }
        if (file.ran_out || size > (size_t)(file.end - file.at))
            break;
        struct cursor body = {.at = file.at, .end = file.at + size};
        file.at = body.end;
        read_record(decoder, tag, &body);
        decoder->after_check = tag == TAG_CHECK;
        if (decoder->profile->error)
            refuse(decoder, decoder->profile->error, "it has over 268,435,455 items of one kind");
    }
    if (decoder->ended && file.at != padded_end)
        refuse(decoder, -EBADMSG, "more bytes follow its end");
    if (!decoder->ended && ends_with_trailer(decoder->summed, file.end))
        refuse(decoder, -EBADMSG, "a record runs into its end");
}

static void read_profile(struct decoder *decoder, struct cursor file)
{
    swv_profile *profile = decoder->profile;
    swvi_namings_init(&decoder->namings, &profile->error);
    int error = profile->error;
    if (!error)
        read_records(decoder, file);
    if (!error && !decoder->code)
        error = swvi_profile_finalize(profile);
    if (!error && !decoder->code)
        error = swvi_namings_apply(&decoder->namings, profile);
    if (error)
        refuse(decoder, error, "it has over 268,435,455 items of one kind");
    swvi_namings_free(&decoder->namings);
}

static int check_header(const uint8_t *bytes, size_t size, const char *name,
                        swv_profile_error *error)
{
    if (!size)
        return swvi_fail(error, -ENOEXEC, "%s is empty, not a stackweave recording", name);
    if (memcmp(bytes, RECORDING_MAGIC, size < MAGIC_SIZE ? size : MAGIC_SIZE) != 0)
        return swvi_fail(error, -ENOEXEC, "%s is not a stackweave recording (a .swv file)", name);
    if (size < HEADER_SIZE)
        return swvi_fail(error, -EBADMSG, "%s is cut short inside its header", name);
    if (!bytes[MAGIC_SIZE])
        return swvi_fail(error, -EBADMSG, "%s is corrupt: there is no format version 0", name);
    if (bytes[MAGIC_SIZE] > RECORDING_MAJOR)
        return swvi_fail(error, -ENOTSUP,
                         "%s is from a newer stackweave: it has format version %d, and this one "
                         "reads version %d",
                         name, bytes[MAGIC_SIZE], RECORDING_MAJOR);
    return 0;
}

static int explain(const struct decoder *decoder, const uint8_t *bytes, const char *name,
                   swv_profile_error *error)
{
    if (decoder->code == -ENOMEM)
        return swvi_fail(error, -ENOMEM, "cannot read %s: %s", name, strerror(ENOMEM));
    return swvi_fail(error, decoder->code, "%s is %s at byte %td: %s", name,
                     decoder->code == -EFBIG ? "past a limit" : "corrupt", decoder->record - bytes,
                     decoder->cause);
}

int swvi_recording_parse(const uint8_t *bytes, size_t size, const char *name, swv_profile **out,
                         swv_profile_error *error)
{
    int result = check_header(bytes, size, name, error);
    if (result < 0)
        return result;

    struct decoder decoder = {.profile = swvi_profile_create(), .record = bytes, .summed = bytes};
    if (decoder.profile)
        read_profile(&decoder, (struct cursor){.at = bytes + HEADER_SIZE, .end = bytes + size});
    else
        decoder.code = -ENOMEM;
    if (decoder.code) {
        swv_profile_destroy(decoder.profile);
        return explain(&decoder, bytes, name, error);
    }
    if (!decoder.profile->run.period_ns)
        /* The file was cut short before the facts of the run, so it has no sample. */
        decoder.profile->run.period_ns = 1000000;
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the header has been checked */
    if (bytes[MAGIC_SIZE + 1] < MINOR_VERSION)
        decoder.profile->minor_version = bytes[MAGIC_SIZE + 1];
    *out = decoder.profile;
    if (decoder.ended)
        return 0;
    return swvi_fail(error, 1,
                     "%s is cut short (truncated, or still being written); using its %" PRIu64
                     " whole samples",
                     name, swv_profile_sample_count(*out));
}

/* Reads to the end, pipes included, but stops early on a file that is plainly not ours. */
static int read_file(int fd, uint8_t **bytes, size_t *size)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return -errno;
    for (size_t capacity = 0;;) {
        if (*size == capacity) {
            if (*size && check_header(*bytes, *size, "", NULL) < 0)
                return 0;
            uint64_t known = (uint64_t)status.st_size > *size ? (uint64_t)status.st_size : *size;
            if (*size && known > RECORDING_MAX_SIZE)
                return -EFBIG;
            capacity = !*size ? 4096 : known > *size ? known + 1 : 2 * known;
            uint8_t *grown = realloc(*bytes, capacity);
            if (!grown)
                return -ENOMEM;
            *bytes = grown;
        }
        ssize_t got = TEMP_FAILURE_RETRY(read(fd, *bytes + *size, capacity - *size));
        if (got <= 0)
            return got < 0 ? -errno : 0;
        *size += (size_t)got;
    }
}

int swv_profile_open(const char *path, swv_profile **out, swv_profile_error *error)
{
    if (!path || !out)
        return swvi_fail(error, -EINVAL, "a path and a place for the profile are needed");
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return swvi_fail_on(error, -errno, "open", path);
    uint8_t *bytes = NULL;
    size_t size = 0;
    int result = read_file(fd, &bytes, &size);
    close(fd);
    if (result == -EFBIG)
        swvi_fail(error, result, "%s is past a limit: it is larger than 4 GiB", path);
    else if (result < 0)
        swvi_fail_on(error, result, "read", path);
    else
        result = swvi_recording_parse(bytes, size, path, out, error);
    free(bytes);
    return result;
}
