/* Frames whose strings last are numbered by their addresses, and that changes no recording. */
#include "tests/profile/checks.h"

#include <string.h>

#include "base/util.h"

#define PICK(seed, list) ((list)[next_random(seed) % ARRAY_LENGTH(list)])

/* Frames differ in few fields, so that each field alone must tell some of them apart. */
static swv_source_frame random_frame(uint64_t *seed)
{
    static const char *const texts[] = {NULL, "a", "b"};
    static const swv_module *const modules[] = {NULL, &program_module, &library_module};
    static const uint32_t flags[] = {0, SWV_FRAME_NAME_HINT, SWV_FRAME_PHYSICAL};
    static const uint8_t numbers[] = {0, 0, 1, 2};
    swv_source_frame frame = {0};
    frame.name = PICK(seed, texts);
    frame.vm_name = PICK(seed, texts);
    frame.source = PICK(seed, texts);
    frame.module = PICK(seed, modules);
    frame.flags = PICK(seed, flags);
    frame.pc = PICK(seed, numbers);
    frame.line = PICK(seed, numbers);
    frame.line_end = PICK(seed, numbers);
    frame.first_line = PICK(seed, numbers);
    frame.kind = PICK(seed, numbers);
    frame.tier = PICK(seed, numbers);
    frame.definition = PICK(seed, numbers);
    frame.instance =
        PICK(seed, numbers) ? next_random(seed) % 200 : 0; /* many outgrow their groups */
    return frame;
}

static char *record(const char *path, bool frames_last, size_t *size)
{
    static swv_source_frame choices[6000]; /* more than are kept */
    uint64_t seed = 1;
    for (size_t i = 0; i < ARRAY_LENGTH(choices); i++)
        choices[i] = random_frame(&seed);
    struct swvi_writer *writer = open_writer(path);
    for (int i = 0; i < 20000; i++)
        assert_int_equal(
            ADD(writer, SAMPLE(.frames_last = frames_last), choices[i % 50], PICK(&seed, choices)),
            0);
    assert_int_equal(swvi_writer_finish(writer, NULL), 0);
    swvi_writer_free(writer);
    return read_file(path, size);
}

static void the_file_is_the_same_to_the_byte(void **state)
{
    (void)state;
    size_t plain_size, size;
    char *plain = record("plain.swv", false, &plain_size),
         *bytes = record("known.swv", true, &size);
    assert_int_equal(size, plain_size);
    assert_true(memcmp(bytes, plain, size) == 0);
    free(plain);
    free(bytes);
}

static void a_frame_that_recurs_is_read_once(void **state)
{
    (void)state;
    struct swvi_writer *writer = open_writer(NULL);
    for (int i = 0; i < 100; i++)
        ADD(writer, SAMPLE(.frames_last = true), native("main", 0), script("f", "a.lua", 1, 2, 0));
    assert_int_equal(swvi_writer_frames_read(writer), 2);
    assert_folded(snapshot(writer), 0, "main;f (a.lua:1) 100\n");
    swvi_writer_free(writer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(the_file_is_the_same_to_the_byte, enter_scratch_folder,
                                        leave_scratch_folder),
        cmocka_unit_test(a_frame_that_recurs_is_read_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
