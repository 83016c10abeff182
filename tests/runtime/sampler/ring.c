/* The ring and its reader, with records made by hand. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/sampler/reader.h"
#include "tests/support/test.h"

#define WRITERS 4
#define SAMPLES_EACH 4000 /* so few definitions that the reader forgets none */

static struct swvi_ring ring;
static struct swvi_reader *reader;
static size_t seen;

static int set_up(void **state)
{
    (void)state;
    memset(&ring, 0, offsetof(struct swvi_ring, mailbox));
    seen = 0;
    reader = swvi_reader_create(&ring, 1, NULL);
    return !reader;
}

static int tear_down(void **state)
{
    (void)state;
    swvi_reader_free(reader);
    return 0;
}

static bool send_frame(uint32_t type, uint64_t id, const swv_frame *frame)
{
    struct swvi_record head = {type, 0, id};
    struct swvi_wire_frame fixed;
    struct swvi_piece pieces[1 + WIRE_FRAME_PIECES] = {{&head, sizeof head}};
    swvi_wire_frame_write(frame, type == RECORD_MODULE, &fixed, pieces + 1);
    return swvi_ring_append(&ring, pieces, ARRAY_LENGTH(pieces));
}

/* A module, a frame in it, labels, and a sample of that frame, all numbered n. */
static bool send(uint64_t n)
{
    uint64_t id = 4 * n, frame_id = id + 2;
    swv_module module = {.id = n, .path = "path"};
    struct swvi_labels_record labels = {{RECORD_LABELS, 0, id + 3}, 1};
    struct swvi_sample_record sample = {
        .head = {RECORD_SAMPLE, 0, n}, .labels = id + 3, .weight = 1};
    const struct swvi_piece labels_pieces[] = {{&labels, sizeof labels}, {"key\0value", 10}};
    const struct swvi_piece sample_pieces[] = {{&sample, sizeof sample}, {&frame_id, 8}};
    swv_frame frame = {.pc = n, .module = &module, .name = "name"};
    return send_frame(RECORD_MODULE, n, &(swv_frame){.module = &module}) &&
           send_frame(RECORD_FRAME, frame_id, &frame) &&
           swvi_ring_append(&ring, labels_pieces, 2) && swvi_ring_append(&ring, sample_pieces, 2);
}

static int check_sample(const swv_sample *sample, void *user)
{
    (void)user;
    assert_int_equal(sample->stack->frame_count, 1);
    const swv_frame *frame = swv_stack_next(sample->stack, NULL);
    assert_null(swv_stack_next(sample->stack, frame));
    assert_int_equal(frame->pc, sample->time_ns);
    assert_int_equal(frame->module->id, sample->time_ns);
    assert_string_equal(frame->module->path, "path");
    assert_string_equal(frame->name, "name");
    assert_string_equal(sample->labels[0].value, "value");
    seen++;
    return 0;
}

static uint32_t troubles(void)
{
    swv_sampler_stats stats;
    swvi_reader_stats(reader, &stats);
    return stats.troubles;
}

static void a_writer_killed_halfway_stalls_nobody(void **state)
{
    (void)state;
    assert_true(send(1));
    memset(ring.chunks[0] + ring.used[0], 0xff, 100);
    ring.used[0] |= RING_CHUNK_HELD;
    for (uint64_t n = 2; n <= 10; n++) {
        assert_true(send(n));
        assert_int_equal(swvi_reader_drain(reader, check_sample, NULL), 0);
        assert_int_equal(seen, n);
    }
    assert_int_equal(troubles(), 0);
}

static void a_full_ring_refuses_then_recovers(void **state)
{
    (void)state;
    uint64_t sent = 0;
    while (send(sent + 1))
        sent++;
    assert_int_equal(swvi_ring_least_weight(&ring), 0);
    assert_int_equal(swvi_reader_drain(reader, check_sample, NULL), 0);
    assert_int_equal(seen, sent);
    assert_int_equal(swvi_ring_least_weight(&ring), 1);
}

static void a_filling_ring_asks_for_heavier_samples(void **state)
{
    (void)state;
    static const struct {
        size_t full_chunks;
        uint32_t weight;
    } steps[] = {{0, 1}, {63, 1}, {64, 2}, {71, 2}, {72, 4}, {96, 32}, {127, 256}};
    for (size_t i = 0; i < ARRAY_LENGTH(steps); i++) {
        for (size_t chunk = 0; chunk < steps[i].full_chunks; chunk++)
            ring.used[chunk] = RING_CHUNK_BYTES;
        assert_int_equal(swvi_ring_least_weight(&ring), steps[i].weight);
    }
}

static atomic_int writers_done;

static void *write_samples(void *index)
{
    for (uint64_t i = 1; i <= SAMPLES_EACH; i++)
        while (!send((uintptr_t)index * SAMPLES_EACH + i))
            sched_yield();
    writers_done++;
    return NULL;
}

static void definitions_come_before_their_use(void **state)
{
    (void)state;
    pthread_t writers[WRITERS];
    for (uintptr_t i = 0; i < WRITERS; i++)
        assert_int_equal(pthread_create(&writers[i], NULL, write_samples, (void *)i), 0);
    for (bool last = false; !last;) {
        last = writers_done == WRITERS;
        assert_int_equal(swvi_reader_drain(reader, check_sample, NULL), 0);
    }
    for (size_t i = 0; i < WRITERS; i++)
        pthread_join(writers[i], NULL);
    assert_int_equal(seen, WRITERS * SAMPLES_EACH);
    assert_int_equal(troubles(), 0);
}

/* Follows every pointer, for the sanitizers' sake. */
static int touch_sample(const swv_sample *sample, void *length)
{
    size_t *total = length;
    *total += strlen(sample->thread_name);
    for (size_t i = 0; i < sample->label_count; i++)
        *total += strlen(sample->labels[i].key) + strlen(sample->labels[i].value);
    for (const swv_frame *frame = NULL; (frame = swv_stack_next(sample->stack, frame));) {
        assert_in_range(frame->kind, 0, SWV_KIND_JIT);
        *total += frame->name ? strlen(frame->name) : 0;
        *total += frame->source ? strlen(frame->source) : 0;
        *total += frame->module ? strlen(frame->module->path) : 0;
    }
    return 0;
}

static void damaged_records_are_passed_over(void **state)
{
    (void)state;
    uint64_t seed = 1;
    size_t length = 0;
    for (uint64_t round = 1; round <= 20000; round++) {
        assert_true(send(round));
        uint32_t used = ring.used[0];
        ring.chunks[0][next_random(&seed) % used] = (unsigned char)next_random(&seed);
        if (round % 100 == 0)
            ring.used[next_random(&seed) % RING_CHUNKS] = (uint32_t)next_random(&seed) % 100000;
        assert_int_equal(swvi_reader_drain(reader, touch_sample, &length), 0);
    }
    assert_int_equal(troubles(), SWV_TROUBLE_CORRUPT);
    assert_true(length > 0 && send(1000000));
    assert_int_equal(swvi_reader_drain(reader, check_sample, NULL), 0);
    assert_int_equal(seen, 1);
}

static void a_writer_calls_once_and_only_when_asked(void **state)
{
    (void)state;
    const swv_frame frame = {.name = "name"};
    assert_true(send(1));
    ring.awaited_calls = RING_CALL_MODULE;
    assert_true(send_frame(RECORD_FRAME, 100, &frame));
    assert_int_equal(ring.calls, 0);
    assert_true(send(2) && send(3));
    assert_int_equal(ring.calls, 1);
    ring.awaited_calls = RING_CALL_RECORD;
    assert_true(send_frame(RECORD_FRAME, 101, &frame) && send(4));
    assert_int_equal(ring.calls, 2);
    assert_int_equal(ring.events.bell, 2);
}

static void a_filling_ring_calls_long_before_samples_grow_fewer(void **state)
{
    (void)state;
    ring.awaited_calls = RING_CALL_FILLING;
    uint64_t sent = 0;
    while (!ring.calls)
        assert_true(send(++sent));
    assert_true(sent > 500);
    for (uint64_t more = 0; more < 5 * sent; more++)
        assert_true(send(sent + 1 + more));
    assert_int_equal(swvi_ring_least_weight(&ring), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_writer_killed_halfway_stalls_nobody, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_full_ring_refuses_then_recovers, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_filling_ring_asks_for_heavier_samples, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_writer_calls_once_and_only_when_asked, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_filling_ring_calls_long_before_samples_grow_fewer, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(definitions_come_before_their_use, set_up, tear_down),
        cmocka_unit_test_setup_teardown(damaged_records_are_passed_over, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
