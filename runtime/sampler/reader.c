#include "runtime/sampler/reader.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/util.h"
#include "runtime/sampler/definitions.h"
#include "weave/links.h"

#define CORRUPT (-EBADMSG)
#define FORGOTTEN (-ESTALE)

size_t swvi_definitions_an_epoch = 16384;

/* A record that was committed, and is not read yet. */
struct found {
    struct swvi_record head;
    const unsigned char *bytes;
};

struct swvi_reader {
    struct swvi_ring *ring;
    uint32_t pid, troubles;
    swvi_module_fn *on_module;
    swvi_image_piece_fn *on_piece;
    swvi_block_fn *on_block;
    uint64_t samples, weight;
    struct swvi_definitions modules, current, previous; /* the last two hold frames and labels */
    uint16_t epoch;
    struct found *found;
    size_t found_count, found_capacity;
    uint32_t read[RING_CHUNKS];
    uint64_t sample[RING_CHUNK_BYTES / sizeof(uint64_t)];
    struct header header;
    struct node *nodes; /* of the sample in hand */
    size_t node_capacity;
};

struct swvi_reader *swvi_reader_create(struct swvi_ring *ring, uint32_t pid,
                                       swvi_module_fn *on_module)
{
    struct swvi_reader *reader = calloc(1, sizeof *reader);
    if (!reader)
        return NULL;
    reader->ring = ring;
    reader->pid = pid;
    reader->on_module = on_module;
    return reader;
}

void swvi_reader_on_images(struct swvi_reader *reader, swvi_image_piece_fn *on_piece)
{
    reader->on_piece = on_piece;
}

void swvi_reader_on_blocks(struct swvi_reader *reader, swvi_block_fn *on_block)
{
    reader->on_block = on_block;
}

void swvi_reader_free(struct swvi_reader *reader)
{
    if (!reader)
        return;
    swvi_definitions_clear(&reader->modules);
    swvi_definitions_clear(&reader->current);
    swvi_definitions_clear(&reader->previous);
    free(reader->found);
    free(reader->nodes);
    free(reader);
}

static const struct definition *look_up(const struct swvi_reader *reader, uint64_t id,
                                        uint32_t type)
{
    const struct definition *found =
        swvi_definitions_find(type == RECORD_MODULE ? &reader->modules : &reader->current, id);
    if (!found && type != RECORD_MODULE)
        found = swvi_definitions_find(&reader->previous, id);
    return found && found->record->type == type ? found : NULL;
}

/* The string at *offset of a record, moving past it; NULL if it does not end within the record. */
static const char *take_text(const struct swvi_record *record, size_t *offset)
{
    const char *text = (const char *)record + *offset;
    const char *end = *offset < record->size ? memchr(text, 0, record->size - *offset) : NULL;
    if (end)
        *offset += (size_t)(end - text) + 1;
    return end ? text : NULL;
}

static bool read_wire_frame(const struct swvi_record *record, swv_frame *frame, swv_module *module)
{
    return swvi_wire_frame_read(record + 1, record->size - sizeof *record, frame, module);
}

static bool parse_module(struct definition *definition)
{
    swv_frame frame;
    return read_wire_frame(definition->record, &frame, &definition->module) && frame.module &&
           frame.module->id == definition->record->id;
}

static bool parse_frame(const struct swvi_reader *reader, struct definition *definition)
{
    swv_module named;
    if (!read_wire_frame(definition->record, &definition->frame, &named))
        return false;
    const struct definition *module = named.id ? look_up(reader, named.id, RECORD_MODULE) : NULL;
    definition->frame.module = module ? &module->module : NULL;
    return module || !named.id;
}

static bool parse_labels(struct definition *definition)
{
    const struct swvi_labels_record *record = (const void *)definition->record;
    size_t offset = sizeof *record;
    if (definition->record->size < offset || record->count > SWV_MAX_SAMPLE_LABELS)
        return false;
    swv_sample_label *list = (void *)((char *)definition->record + definition->record->size);
    definition->labels.count = (uint32_t)record->count;
    definition->labels.list = list;
    for (size_t i = 0; i < record->count; i++) {
        list[i] = (swv_sample_label){.key = take_text(definition->record, &offset)};
        list[i].value = take_text(definition->record, &offset);
        if (!list[i].value)
            return false;
    }
    return true;
}

static int read_definition(struct swvi_reader *reader, const struct found *found, void *user)
{
    uint32_t type = found->head.type;
    struct swvi_definitions *table = type == RECORD_MODULE ? &reader->modules : &reader->current;
    if (swvi_definitions_find(table, found->head.id))
        return 0;
    size_t extra = type == RECORD_LABELS ? SWV_MAX_SAMPLE_LABELS * sizeof(swv_sample_label) : 0;
    struct definition *definition = malloc(sizeof *definition + found->head.size + extra);
    if (!definition)
        return -ENOMEM;
    memcpy(definition->record, found->bytes, found->head.size);
    definition->record[0] = found->head;
    if (!(type == RECORD_MODULE  ? parse_module(definition)
          : type == RECORD_FRAME ? parse_frame(reader, definition)
                                 : parse_labels(definition))) {
        free(definition);
        return CORRUPT;
    }
    int error = swvi_definitions_add(table, definition);
    if (!error && type == RECORD_MODULE && reader->on_module)
        reader->on_module(&definition->module, user);
    return error;
}

static int link_frames(struct swvi_reader *reader, const uint64_t *ids, size_t count)
{
    if (count > reader->node_capacity) {
        struct node *larger = realloc(reader->nodes, 2 * count * sizeof *larger);
        if (!larger)
            return -ENOMEM;
        reader->nodes = larger;
        reader->node_capacity = 2 * count;
    }
    while (count--) {
        const struct definition *frame = look_up(reader, ids[count], RECORD_FRAME);
        if (!frame)
            return CORRUPT;
        reader->nodes[count] = (struct node){reader->header.first, frame->frame};
        reader->header.first = &reader->nodes[count];
    }
    return 0;
}

static int parse_sample(struct swvi_reader *reader, const struct found *found, swv_sample *sample)
{
    struct swvi_sample_record *record = (struct swvi_sample_record *)reader->sample;
    if (found->head.size < sizeof *record)
        return CORRUPT;
    memcpy(record, found->bytes, found->head.size);
    record->thread_name[RING_NAME_BYTES - 1] = 0;
    const struct definition *labels = look_up(reader, record->labels, RECORD_LABELS);
    if (!record->weight || record->end > SWV_END_UNKNOWN ||
        record->activity > SWV_ACTIVITY_COMPILER)
        return CORRUPT;
    uint32_t count = (found->head.size - sizeof *record) / sizeof *record->frames;
    reader->header = (struct header){.stack = {.frame_count = count,
                                               .flags = record->stack_flags & 0xff,
                                               .end = record->end,
                                               .activity = record->activity}};
    *sample = (swv_sample){.time_ns = found->head.id,
                           .pid = reader->pid,
                           .tid = record->tid,
                           .thread_name = record->thread_name,
                           .weight = record->weight,
                           .label_count = labels ? labels->labels.count : 0,
                           .labels = labels ? labels->labels.list : NULL,
                           .stack = &reader->header.stack};
    int error = record->labels && !labels ? CORRUPT : link_frames(reader, record->frames, count);
    /* A thread that has long been idle repeats its last sample as it ends. */
    return error == CORRUPT && (int16_t)(reader->epoch - record->epoch) > 1 ? FORGOTTEN : error;
}

static uint32_t committed(struct swvi_reader *reader, size_t chunk)
{
    uint32_t used =
        atomic_load_explicit(&reader->ring->used[chunk], memory_order_acquire) & ~RING_CHUNK_HELD;
    if (used >= reader->read[chunk] && used <= RING_CHUNK_BYTES && used % 8 == 0)
        return used;
    reader->troubles |= SWV_TROUBLE_CORRUPT;
    atomic_store(&reader->ring->used[chunk], 0);
    reader->read[chunk] = 0;
    return 0;
}

static int remember(struct swvi_reader *reader, struct found found)
{
    if (reader->found_count == reader->found_capacity) {
        size_t capacity = 2 * reader->found_capacity + 64;
        struct found *larger = realloc(reader->found, capacity * sizeof *larger);
        if (!larger)
            return -ENOMEM;
        reader->found = larger;
        reader->found_capacity = capacity;
    }
    reader->found[reader->found_count++] = found;
    return 0;
}

/* Lists the chunk's unread records of one type that lie before `end`. */
static int find_records(struct swvi_reader *reader, size_t chunk, uint32_t end, uint32_t type)
{
    for (uint32_t at = reader->read[chunk]; at + sizeof(struct swvi_record) <= end;) {
        struct found found = {.bytes = reader->ring->chunks[chunk] + at};
        memcpy(&found.head, found.bytes, sizeof found.head);
        uint32_t size = found.head.size;
        if (size < sizeof found.head || size % 8 || size > end - at ||
            found.head.type < RECORD_IMAGE || found.head.type > RECORD_BLOCK) {
            reader->troubles |= SWV_TROUBLE_CORRUPT;
            break;
        }
        bool is_sought =
            (found.head.type == RECORD_BLOCK ? RECORD_SAMPLE : found.head.type) == type;
        if (is_sought && remember(reader, found))
            return -ENOMEM;
        at += size;
    }
    return 0;
}

static int compare_found(const void *left, const void *right)
{
    const struct swvi_record *a = left, *b = right;
    if (a->type != b->type)
        return a->type < b->type ? -1 : 1;
    return (a->id > b->id) - (a->id < b->id);
}

static int read_block(struct swvi_reader *reader, const struct found *found, void *user)
{
    struct swvi_block_event event;
    const uint32_t before_sample = sizeof found->head + sizeof event;
    if (found->head.size < before_sample || !reader->on_block)
        return CORRUPT;
    memcpy(&event, found->bytes + sizeof found->head, sizeof event);
    struct found inner = {found->head, found->bytes + before_sample};
    inner.head.size -= before_sample;
    if (!inner.head.size)
        return reader->on_block(&event, found->head.id, NULL, user);
    swv_sample sample = {0};
    int error = parse_sample(reader, &inner, &sample);
    reader->samples += !error;
    return error ? error : reader->on_block(&event, found->head.id, &sample, user);
}

static int read_record(struct swvi_reader *reader, const struct found *found, swv_sample_fn *each,
                       void *user)
{
    if (found->head.type == RECORD_IMAGE) {
        if (reader->on_piece)
            reader->on_piece(found->bytes + sizeof found->head,
                             found->head.size - sizeof found->head, user);
        return 0;
    }
    swv_sample sample = {0};
    bool is_sample = found->head.type == RECORD_SAMPLE;
    int error = is_sample                          ? parse_sample(reader, found, &sample)
                : found->head.type == RECORD_BLOCK ? read_block(reader, found, user)
                                                   : read_definition(reader, found, user);
    if (error == CORRUPT)
        reader->troubles |= SWV_TROUBLE_CORRUPT;
    if (error == CORRUPT || error == FORGOTTEN)
        return 0;
    if (error || !is_sample)
        return error;
    reader->samples++;
    reader->weight += sample.weight;
    return each(&sample, user);
}

int swvi_reader_read_modules(struct swvi_reader *reader, void *user)
{
    reader->found_count = 0;
    for (size_t chunk = 0; chunk < RING_CHUNKS; chunk++)
        if (find_records(reader, chunk, committed(reader, chunk), RECORD_MODULE))
            return -ENOMEM;
    /* A damaged record is left for the drain to report. */
    for (size_t i = 0; i < reader->found_count; i++)
        if (read_definition(reader, &reader->found[i], user) == -ENOMEM)
            return -ENOMEM;
    return 0;
}

static void begin_epoch(struct swvi_reader *reader)
{
    swvi_definitions_clear(&reader->previous);
    reader->previous = reader->current;
    reader->current = (struct swvi_definitions){0};
    reader->ring->epoch = ++reader->epoch;
    /* One late drain can have made this list large. */
    free(reader->found);
    reader->found = NULL;
    reader->found_capacity = 0;
}

/*
 * Samples are listed first, then what they use, then what that uses. Whatever a listed record
 * needs was committed before it, so the later look finds it, in whichever chunk it lies.
 */
int swvi_reader_drain(struct swvi_reader *reader, swv_sample_fn *each, void *user)
{
    uint32_t ends[RING_CHUNKS];
    reader->found_count = 0;
    for (uint32_t type = RECORD_SAMPLE; type >= RECORD_IMAGE; type--) {
        for (size_t chunk = 0; chunk < RING_CHUNKS; chunk++) {
            uint32_t end = committed(reader, chunk);
            if (type == RECORD_SAMPLE)
                ends[chunk] = end;
            if (find_records(reader, chunk, end, type))
                return -ENOMEM;
        }
    }
    if (reader->found_count)
        qsort(reader->found, reader->found_count, sizeof *reader->found, compare_found);
    int result = 0;
    for (size_t i = 0; i < reader->found_count && !result; i++)
        result = read_record(reader, &reader->found[i], each, user);

    for (size_t chunk = 0; chunk < RING_CHUNKS; chunk++) {
        uint32_t end = ends[chunk];
        bool emptied = end && atomic_compare_exchange_strong(&reader->ring->used[chunk], &end, 0);
        reader->read[chunk] = emptied ? 0 : ends[chunk];
    }
    if (swvi_definitions_count(&reader->current) >= swvi_definitions_an_epoch)
        begin_epoch(reader);
    return result;
}

void swvi_reader_stats(const struct swvi_reader *reader, swv_sampler_stats *stats)
{
    stats->samples = reader->samples;
    stats->weight = reader->weight;
    stats->lost = reader->ring->lost;
    stats->troubles = reader->ring->troubles | reader->troubles |
                      (reader->ring->blocking ? SWV_TROUBLE_BLOCKED : 0);
    if (reader->on_block) { /* allocations are sampled whatever befalls the clocks */
        stats->lost = reader->ring->allocations.lost_bytes;
        stats->troubles &= SWV_TROUBLE_BEHIND | SWV_TROUBLE_CORRUPT | SWV_TROUBLE_MEMORY_LOCK |
                           SWV_TROUBLE_OLD_LABELS;
    }
}
