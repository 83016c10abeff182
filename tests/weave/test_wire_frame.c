/* Frames as bytes. */
#include <stdlib.h>
#include <string.h>

#include "tests/support/test.h"
#include "weave/wire_frame.h"

static const swv_module module = {.id = 3,
                                  .start = 4,
                                  .end = 5,
                                  .bias = 6,
                                  .path = "/m",
                                  .build_id = (const uint8_t *)"\xaa\xbb",
                                  .build_id_size = 2};

static const swv_frame frame = {.pc = 1,
                                .function_start = 2,
                                .module = &module,
                                .name = "f",
                                .vm = "",
                                .line = 7,
                                .first_line = -1,
                                .flags = 0x109,
                                .kind = SWV_KIND_JIT,
                                .trust = SWV_TRUST_SCAN,
                                .tier = 10};

/* That frame as release 1.0 sends it. */
static const char expected[] = "\1\0\0\0\0\0\0\0\2\0\0\0\0\0\0\0"
                               "\3\0\0\0\0\0\0\0\4\0\0\0\0\0\0\0\5\0\0\0\0\0\0\0\6\0\0\0\0\0\0\0"
                               "\7\0\0\0\377\377\377\377\11\1\0\0\2\6\12\0"
                               "\2\0\0\0\0\0\0\0\1\0\0\0\3\0\0\0\2\0\0\0\0\0\0\0"
                               "f\0\0/m\0\xaa\xbb";
#define EXPECTED_SIZE (sizeof expected - 1)

static size_t write_frame(const swv_frame *given, bool module_texts, char *to)
{
    struct swvi_wire_frame fixed;
    struct swvi_piece pieces[WIRE_FRAME_PIECES];
    size_t size = swvi_wire_frame_write(given, module_texts, &fixed, pieces);
    for (size_t i = 0; i < WIRE_FRAME_PIECES; i++)
        to = mempcpy(to, pieces[i].bytes, pieces[i].size);
    return size;
}

static void has_the_layout_of_release_1_0(void **state)
{
    (void)state;
    char bytes[256];
    assert_int_equal(write_frame(&frame, true, bytes), EXPECTED_SIZE);
    assert_memory_equal(bytes, expected, EXPECTED_SIZE);
    assert_int_equal(write_frame(&frame, false, bytes), EXPECTED_SIZE - sizeof "/m" - 2);
}

static void reads_back_what_was_written(void **state)
{
    (void)state;
    char bytes[256] = "";
    swv_frame read;
    swv_module read_module;
    memcpy(bytes + 1, expected, EXPECTED_SIZE);
    assert_int_equal(swvi_wire_frame_read(bytes + 1, 255, &read, &read_module), EXPECTED_SIZE);
    assert_ptr_equal(read.module, &read_module);
    assert_null(read.source);
    char again[256];
    assert_int_equal(write_frame(&read, true, again), EXPECTED_SIZE);
    assert_memory_equal(again, expected, EXPECTED_SIZE);
}

static void carries_the_definition_and_the_span(void **state)
{
    (void)state;
    swv_frame given = frame, read;
    given.definition = UINT64_C(0x1122334455667788);
    given.instance = 11;
    given.line_end = 12;
    char bytes[256];
    swv_module read_module;
    size_t size = write_frame(&given, true, bytes);
    assert_int_equal(swvi_wire_frame_read(bytes, size - 1, &read, &read_module), 0);
    assert_int_equal(swvi_wire_frame_read(bytes, size, &read, &read_module), size);
    assert_int_equal(read.definition, given.definition);
    assert_int_equal(read.instance, 11);
    assert_int_equal(read.line_end, 12);
}

static void refuses_damage(void **state)
{
    (void)state;
    swv_frame read;
    swv_module read_module;
    for (size_t size = 1; size < EXPECTED_SIZE; size++) {
        char *cut = memcpy(malloc(size), expected, size);
        assert_int_equal(swvi_wire_frame_read(cut, size, &read, &read_module), 0);
        free(cut);
    }
    const size_t places[] = {offsetof(struct swvi_wire_frame, kind),
                             offsetof(struct swvi_wire_frame, trust),
                             offsetof(struct swvi_wire_frame, sizes[WIRE_SOURCE]) + 3,
                             sizeof(struct swvi_wire_frame) + strlen("f")};
    for (size_t i = 0; i < ARRAY_LENGTH(places); i++) {
        char bytes[sizeof expected];
        memcpy(bytes, expected, sizeof bytes);
        bytes[places[i]] = '\377';
        assert_int_equal(swvi_wire_frame_read(bytes, sizeof bytes, &read, &read_module), 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(has_the_layout_of_release_1_0),
                                       cmocka_unit_test(reads_back_what_was_written),
                                       cmocka_unit_test(carries_the_definition_and_the_span),
                                       cmocka_unit_test(refuses_damage)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
