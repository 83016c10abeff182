/* The images that a process sends from GDB's list: in any order, without end, and damaged. */
#include "symbols/jit_images.h"

#include <stdlib.h>

#include "jitreg/import/gdb_id.h"
#include "symbols/resolve.h"
#include "tests/jitreg/import/objects.h"

#define TEXT 0x30000000

static swv_resolver *resolver;
static struct swvi_process *process;
static char *object;
static size_t object_size;
static uintptr_t call; /* an address in the inlined helper */
static bool resend;

static uint64_t id_of(const char *bytes, size_t size)
{
    uint64_t id = 0;
    for (size_t at = 0; at < size; at += IMAGE_PIECE_BYTES)
        id = swvi_image_id_add(id, bytes + at,
                               size - at < IMAGE_PIECE_BYTES ? size - at : IMAGE_PIECE_BYTES);
    return id;
}

static void send_piece(uint64_t id, const char *bytes, size_t size, uint32_t index)
{
    static char record[1 + sizeof(struct swvi_image_piece) + IMAGE_PIECE_BYTES];
    struct swvi_image_piece piece = {id, (uint32_t)size, index};
    size_t length = sizeof piece + swvi_piece_size(&piece);
    memcpy(record + 1, &piece, sizeof piece);
    memcpy(record + 1 + sizeof piece, bytes + (size_t)index * IMAGE_PIECE_BYTES,
           swvi_piece_size(&piece));
    assert_int_equal(swvi_jit_images_add(process, record + 1, length - 1, &resend), 0);
    assert_int_equal(swvi_jit_images_add(process, record + 1, length, &resend), length);
}

static uint64_t send(const char *bytes, size_t size)
{
    uint64_t id = id_of(bytes, size);
    for (uint32_t i = 0; i < swvi_piece_count((uint32_t)size); i++)
        send_piece(id, bytes, size, i);
    return id;
}

/* The outermost name at an address. */
static const char *name_at(uint64_t id, uintptr_t address)
{
    struct swvi_source_stack stack = {0};
    swv_frame frame = {
        .pc = address, .flags = SWV_FRAME_PHYSICAL | SWV_FRAME_EXACT_PC, .definition = id};
    assert_int_equal(swvi_resolve(process, &frame, 1, &stack), 0);
    const char *name = stack.frames[stack.count - 1].name;
    free(stack.frames);
    return name;
}

static bool is_named(uint64_t id)
{
    return strcmp(name_at(id, call), "compiled") == 0;
}

static int begin(void **state)
{
    if (enter_scratch_folder(state) || swv_resolver_create(NULL, &resolver))
        return -1;
    compile_object("gcc", "compiled", "-c");
    struct run run = run_command(60, "nm compiled.o | sed -n 's/ T compiled//p'");
    call = TEXT + strtoul(run.out, NULL, 16) + 8;
    run_free(&run);
    object = read_file("compiled.o", &object_size);
    Elf64_Shdr *sections = (Elf64_Shdr *)(object + ((Elf64_Ehdr *)object)->e_shoff);
    sections[1].sh_addr = TEXT;
    process = swvi_process_open(resolver, &(struct swvi_process_desc){0});
    return 0;
}

static int end(void **state)
{
    swv_resolver_destroy(resolver);
    free(object);
    return leave_scratch_folder(state);
}

/* The object, with a number after it that makes it another image. */
static char *variant(size_t size, uint32_t number)
{
    char *bytes = calloc(1, size);
    assert_non_null(bytes);
    memcpy(bytes, object, object_size);
    memcpy(bytes + size - sizeof number, &number, sizeof number);
    return bytes;
}

static uint64_t send_variant(uint32_t number)
{
    char *bytes = variant(object_size + 4, number);
    uint64_t id = send(bytes, object_size + 4);
    free(bytes);
    return id;
}

static void pieces_come_in_any_order_and_again(void **state)
{
    (void)state;
    const size_t size = 2 * IMAGE_PIECE_BYTES + 100;
    char *bytes = variant(size, 1);
    uint64_t id = id_of(bytes, size);
    static const uint32_t order[] = {2, 0, 0, 2, 1, 0};
    for (size_t i = 0; i < ARRAY_LENGTH(order); i++) {
        send_piece(id, bytes, size, order[i]);
        assert_int_equal(is_named(id), i >= 4);
    }
    assert_string_equal(name_at(id, TEXT), "other");

    /* One that changed while it was being sent is not the image that the frame ran. */
    for (uint32_t i = 0; i < 3; i++)
        send_piece(id + 2, bytes, size, i);
    assert_false(is_named(id + 2));
    free(bytes);
}

static void images_that_are_out_of_use_are_dropped(void **state)
{
    (void)state;
    size_t usual = swvi_jit_generation_bytes;
    swvi_jit_generation_bytes = 100000;
    uint64_t idle = send_variant(1), used = send_variant(2), sent = send_variant(3);
    for (uint32_t generations = 0, number = 4; generations < 3; number++) {
        resend = false;
        assert_true(is_named(send_variant(number)));
        assert_true(is_named(used));
        generations += resend;
        if (resend)
            send_variant(3);
    }
    assert_false(is_named(idle));
    assert_true(is_named(sent));
    swvi_jit_generation_bytes = usual;
}

static void damaged_images_do_no_harm(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int round = 0; round < 2000; round++) {
        char *bytes = variant(object_size + 4, 0);
        for (int i = 0; i <= round % 8; i++)
            bytes[next_random(&seed) % object_size] = (char)next_random(&seed);
        uint64_t id = send(bytes, round % 16 ? object_size : next_random(&seed) % object_size);
        for (uintptr_t address = TEXT; address < call + 64; address += 16)
            assert_non_null(name_at(id, address));
        free(bytes);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(pieces_come_in_any_order_and_again),
                                       cmocka_unit_test(images_that_are_out_of_use_are_dropped),
                                       cmocka_unit_test(damaged_images_do_no_harm)};
    return cmocka_run_group_tests(tests, begin, end);
}
