/* Writing the records of a .swv file. */
#include "base/array.h"
#include "profile/export/formats.h"
#include "profile/recording/recording.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#define FIELD(type, member, table, is_flags)                                             \
    {                                                                                    \
        offsetof(struct type, member), sizeof((struct type *)0)->member, table, is_flags \
    }
#define REFERENCE(type, member, table) FIELD(type, member, table, false)
#define NUMBER(type, member) FIELD(type, member, TABLE_COUNT, false)
#define FLAGS(type) FIELD(type, flags, TABLE_COUNT, true)
#define STRING(type, member) REFERENCE(type, member, STRINGS)

/* clang-format off */
const struct layout swvi_layouts[TAG_COUNT] = {
    [TAG_MODULE] = {MODULES, 5, {
        STRING(module, path), STRING(module, build_id), NUMBER(module, start), NUMBER(module, end),
        NUMBER(module, bias)}},
    [TAG_FUNCTION] = {FUNCTIONS, 11, {
        STRING(function, name), STRING(function, source), NUMBER(function, first_line),
        REFERENCE(function, module, MODULES), FLAGS(function), STRING(function, vm_name),
        NUMBER(function, definition), NUMBER(function, instance), STRING(function, path),
        NUMBER(function, text_crc), NUMBER(function, is_text_newer)}},
    [TAG_FRAME] = {FRAMES, 8, {
        REFERENCE(frame, function, FUNCTIONS), NUMBER(frame, line), FLAGS(frame),
        NUMBER(frame, kind), NUMBER(frame, trust), NUMBER(frame, pc), NUMBER(frame, tier),
        NUMBER(frame, line_end)}},
    [TAG_ROOT] = {STACKS, 2, {NUMBER(stack, end), FLAGS(stack)}},
    [TAG_THREAD] = {THREADS, 4, {
        NUMBER(thread, pid), NUMBER(thread, tid), STRING(thread, name),
        STRING(thread, process_name)}},
    [TAG_LABEL] = {LABELS, 3, {
        STRING(label, key), STRING(label, value), REFERENCE(label, rest, LABELS)}},
    [TAG_NOTE] = {NOTES, 1, {STRING(note, text)}},
    [TAG_RUN] = {TABLE_COUNT, 12, {
        NUMBER(run_facts, period_ns), STRING(run_facts, command), STRING(run_facts, clock),
        NUMBER(run_facts, wall), NUMBER(run_facts, start_ns), NUMBER(run_facts, start_unix_ns),
        NUMBER(run_facts, duration_ns), NUMBER(run_facts, lost), NUMBER(run_facts, unseen_ns),
        NUMBER(run_facts, filtered), NUMBER(run_facts, interval), NUMBER(run_facts, live_only)}},
};
/* clang-format on */

enum {
    MAX_NUMBER_SIZE = 10,
    MAX_FIELDS = 66
};

static uint8_t *put_number(uint8_t *at, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *at++ = (uint8_t)(value | 0x80);
    *at++ = (uint8_t)value;
    return at;
}

static bool reserve(struct encoder *encoder, size_t size)
{
    if (!encoder->error &&
        !swvi_array_reserve(&encoder->bytes, &encoder->capacity, encoder->size + size, 1))
        encoder->error = -ENOMEM;
    return !encoder->error;
}

static void put_record(struct encoder *encoder, enum tag tag, const void *body, size_t size)
{
    if (!reserve(encoder, 2 * MAX_NUMBER_SIZE + size))
        return;
    uint8_t *at = put_number(put_number(encoder->bytes + encoder->size, tag), size);
    encoder->size = (size_t)((uint8_t *)mempcpy(at, body, size) - encoder->bytes);
}

static void put_fields(struct encoder *encoder, enum tag tag, const uint64_t *values, size_t count)
{
    while (count && !values[count - 1])
        count--;
    uint8_t body[MAX_FIELDS * MAX_NUMBER_SIZE], *end = body;
    for (size_t i = 0; i < count; i++)
        end = put_number(end, values[i]);
    put_record(encoder, tag, body, (size_t)(end - body));
}

static void put_item(struct encoder *encoder, enum tag tag, const void *item)
{
    const struct layout *layout = &swvi_layouts[tag];
    uint64_t values[sizeof layout->fields / sizeof *layout->fields] = {0};
    /* Both architectures are little-endian. */
    for (size_t i = 0; i < layout->field_count; i++)
        memcpy(&values[i], (const char *)item + layout->fields[i].offset, layout->fields[i].size);
    put_fields(encoder, tag, values, layout->field_count);
}

static void put_new_items(struct encoder *encoder, const swv_profile *profile, enum tag tag)
{
    const struct rows *table = &profile->tables[swvi_layouts[tag].table];
    uint32_t *written = &encoder->written[swvi_layouts[tag].table];
    for (size_t i = *written + 1; i < table->count; i++)
        put_item(encoder, tag, (const char *)table->items + i * table->item_size);
    *written = table->count - 1;
}

/* A run of nodes, each the child of the one before, shares a record. */
static void put_new_stacks(struct encoder *encoder, const swv_profile *profile)
{
    uint32_t next = encoder->written[STACKS] + 1, count = count_of(profile, STACKS);
    while (next < count) {
        if (!stack_at(profile, next)->parent) {
            put_item(encoder, TAG_ROOT, stack_at(profile, next++));
            continue;
        }
        uint64_t values[MAX_FIELDS] = {stack_at(profile, next)->parent};
        size_t used = 2;
        do
            values[used++] = stack_at(profile, next++)->frame;
        while (used < MAX_FIELDS && next < count && stack_at(profile, next)->parent == next - 1);
        values[1] = used - 2;
        put_fields(encoder, TAG_CALLS, values, used);
    }
    encoder->written[STACKS] = count - 1;
}

void swvi_encode_header(struct encoder *encoder, const swv_profile *profile)
{
    if (!reserve(encoder, HEADER_SIZE))
        return;
    uint8_t *version = mempcpy(encoder->bytes, RECORDING_MAGIC, MAGIC_SIZE);
    version[0] = RECORDING_MAJOR;
    version[1] = profile->minor_version;
    encoder->size = HEADER_SIZE;
}

void swvi_encode_definitions(struct encoder *encoder, const swv_profile *profile)
{
    while (encoder->written[STRINGS] + 1 < count_of(profile, STRINGS)) {
        const char *text = string_at(profile, ++encoder->written[STRINGS]);
        put_record(encoder, TAG_STRING, text, strlen(text));
    }
    put_new_items(encoder, profile, TAG_MODULE);
    put_new_items(encoder, profile, TAG_FUNCTION);
    put_new_items(encoder, profile, TAG_FRAME);
    put_new_stacks(encoder, profile);
    put_new_items(encoder, profile, TAG_THREAD);
    put_new_items(encoder, profile, TAG_LABEL);
    put_new_items(encoder, profile, TAG_NOTE);
}

void swvi_encode_run(struct encoder *encoder, const struct run_facts *run)
{
    put_item(encoder, TAG_RUN, run);
}

void swvi_encode_sample(struct encoder *encoder, const struct sample *sample)
{
    uint64_t step = sample->time_ns - encoder->time_ns, zigzag = step << 1 ^ -(step >> 63);
    unsigned activity = sample->activity;
    if (activity >= ACTIVITY_UNKNOWN)
        activity = SWV_ACTIVITY_NATIVE;
    uint64_t values[] = {sample->thread, sample->stack,      zigzag,
                         activity,       sample->weight - 1, sample->labels};
    put_fields(encoder, TAG_SAMPLE, values, sizeof values / sizeof *values);
    encoder->time_ns = sample->time_ns;
}

void swvi_encode_live(struct encoder *encoder, uint32_t first, uint32_t count)
{
    for (uint64_t number = first; number - first < count; number++)
        put_fields(encoder, TAG_LIVE, &number, 1);
}

void swvi_encode_naming(struct encoder *encoder, uint32_t frame, uint64_t from_ns,
                        const struct stretch *stretches, size_t count)
{
    uint8_t *body = malloc((3 + 2 * count) * MAX_NUMBER_SIZE);
    if (!body) {
        encoder->error = -ENOMEM;
        return;
    }
    uint8_t *end = put_number(put_number(put_number(body, frame), from_ns), count);
    for (const struct stretch *each = stretches; each < stretches + count; each++) {
        end = put_number(put_number(end, each->until_ns - from_ns), each->frame);
        from_ns = each->until_ns;
    }
    put_record(encoder, TAG_NAMING, body, (size_t)(end - body));
    free(body);
}

static void sum(struct encoder *encoder)
{
    encoder->crc = (uint32_t)crc32_z(encoder->crc, encoder->bytes + encoder->summed,
                                     encoder->size - encoder->summed);
    encoder->summed = encoder->size;
}

void swvi_encode_check(struct encoder *encoder)
{
    if (encoder->error || encoder->summed == encoder->size)
        return;
    sum(encoder);
    put_fields(encoder, TAG_CHECK, &(uint64_t){encoder->crc}, 1);
    sum(encoder);
}

void swvi_encode_end(struct encoder *encoder)
{
    swvi_encode_check(encoder);
    put_record(encoder, TAG_END, RECORDING_TRAILER, TRAILER_SIZE);
    encoder->summed = encoder->size;
}

void swvi_encoder_empty(struct encoder *encoder)
{
    encoder->size = encoder->summed = 0;
}

static void drain(struct encoder *encoder, struct sink *sink)
{
    swvi_encode_check(encoder);
    if (!encoder->error)
        swvi_sink_write(sink, encoder->bytes, encoder->size);
    swvi_encoder_empty(encoder);
}

int swvi_write_recording(const swv_profile *profile, uint32_t show, struct sink *sink)
{
    (void)show;
    struct encoder encoder = {0};
    swvi_encode_header(&encoder, profile);
    swvi_encode_definitions(&encoder, profile);
    swvi_encode_run(&encoder, &profile->run);
    for (uint32_t i = 1; i < count_of(profile, SAMPLES) && !sink->error; i++) {
        swvi_encode_sample(&encoder, sample_at(profile, i));
        swvi_encode_live(&encoder, i, sample_at(profile, i)->is_live);
        if (encoder.size >= 1 << 16)
            drain(&encoder, sink);
    }
    swvi_encode_end(&encoder);
    drain(&encoder, sink);
    free(encoder.bytes);
    return encoder.error;
}
