/* What zlib and zstd pack, in any of their ways, must come back; and nothing damaged may pass. */
#include "tests/support/test.h"

#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "base/inflate.h"
#include "base/unzstd.h"

enum {
    MOST = 400000
};

static uint8_t plain[MOST], packed[2 * MOST], unpacked[MOST + 1];

/* Rare bytes get long codes, and repeats come from every distance. */
static void fill(size_t size, uint64_t *seed)
{
    for (size_t at = 0; at < size;) {
        uint64_t random = next_random(seed);
        size_t distance = 1 + (random >> 8) % ((size_t)1 << random % 16);
        size_t length = random >> 60 || distance > at ? 0 : (random >> 32) % 300;
        for (; length-- && at < size; at++)
            plain[at] = plain[at - distance];
        if (at < size)
            plain[at++] = (uint8_t)(__builtin_ctzll(random | 1 << 20) * 11 + (random >> 40) % 8);
    }
}

static size_t pack(size_t size, int level, int strategy)
{
    z_stream stream = {
        .next_in = plain, .avail_in = (uInt)size, .next_out = packed, .avail_out = sizeof packed};
    assert_int_equal(deflateInit2(&stream, level, Z_DEFLATED, 15, 8, strategy), Z_OK);
    assert_int_equal(deflate(&stream, Z_FINISH), Z_STREAM_END);
    deflateEnd(&stream);
    return stream.total_out;
}

static void unpacks_every_kind_of_block(void **state)
{
    (void)state;
    static const size_t sizes[] = {0, 1, 40, 3000, MOST};
    static const int ways[][2] = {{0, Z_DEFAULT_STRATEGY}, {1, Z_DEFAULT_STRATEGY},
                                  {6, Z_DEFAULT_STRATEGY}, {6, Z_FIXED},
                                  {6, Z_HUFFMAN_ONLY},     {6, Z_RLE}};
    uint64_t seed = 1;
    for (const size_t *size = sizes; size < sizes + ARRAY_LENGTH(sizes); size++) {
        for (size_t way = 0; way < ARRAY_LENGTH(ways); way++) {
            fill(*size, &seed);
            size_t packed_size = pack(*size, ways[way][0], ways[way][1]);
            assert_true(swvi_inflate(unpacked, *size, packed, packed_size));
            assert_int_equal(memcmp(unpacked, plain, *size), 0);
            assert_false(swvi_inflate(unpacked, *size + 1, packed, packed_size));
            assert_false(swvi_inflate(unpacked, *size, packed, packed_size - 1));
        }
    }
}

static void agrees_with_zlib_on_damaged_streams(void **state)
{
    (void)state;
    const size_t size = 1000;
    uint64_t seed = 2;
    fill(size, &seed);
    size_t packed_size = pack(size, 6, Z_DEFAULT_STRATEGY);
    for (size_t bit = 0; bit < 8 * packed_size; bit++) {
        packed[bit / 8] ^= 1 << bit % 8;
        uLongf theirs = size;
        bool is_sound =
            uncompress(unpacked, &theirs, packed, packed_size) == Z_OK && theirs == size;
        if (swvi_inflate(unpacked, size, packed, packed_size))
            assert_true(is_sound || memcmp(unpacked, plain, size) == 0);
        else
            assert_false(is_sound);
        packed[bit / 8] ^= 1 << bit % 8;
    }
}

static void assert_zstd_comes_back(size_t size, const char *options)
{
    write_file("plain", plain, size);
    struct run run = run_command(60, "zstd -qf %s plain -o once && cat once once > twice", options);
    assert_int_equal(run.status, 0);
    run_free(&run);
    size_t packed_size;
    char *twice = read_file("twice", &packed_size), *back = malloc(2 * size + 1);
    assert_true(swvi_unzstd(back, 2 * size, twice, packed_size));
    assert_int_equal(memcmp(back, plain, size), 0);
    assert_int_equal(memcmp(back + size, plain, size), 0);
    assert_false(swvi_unzstd(back, 2 * size + 1, twice, packed_size));
    assert_false(swvi_unzstd(back, 2 * size, twice, packed_size - 1));
    free(back);
    free(twice);
}

static void unpacks_what_zstd_packs(void **state)
{
    (void)state;
    static const size_t sizes[] = {0, 40, 300, 3000, MOST};
    uint64_t seed = 3;
    for (const size_t *size = sizes; size < sizes + ARRAY_LENGTH(sizes); size++) {
        fill(*size, &seed);
        assert_zstd_comes_back(*size, "--fast=5 --no-check --no-content-size");
        assert_zstd_comes_back(*size, "-3");
        assert_zstd_comes_back(*size, "-16");
    }
    /* Few symbols, then one, then bytes that cannot be packed: each has a form of its own. */
    for (size_t at = 0; at < MOST; at++)
        plain[at] = at < MOST / 4       ? next_random(&seed) % 5
                    : at < MOST * 2 / 3 ? 7
                                        : (uint8_t)next_random(&seed);
    assert_zstd_comes_back(MOST, "-3");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(unpacks_every_kind_of_block),
        cmocka_unit_test(agrees_with_zlib_on_damaged_streams),
        cmocka_unit_test_setup_teardown(unpacks_what_zstd_packs, enter_scratch_folder,
                                        leave_scratch_folder),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
