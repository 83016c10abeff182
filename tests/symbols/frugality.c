/* How little of a file's debug information is read to name a frame. */
#include <libdeflate.h>
#include <stdlib.h>
#include <string.h>

#include "symbols/process.h"
#include "tests/symbols/fixture.h"

enum {
    UNITS = 40
};

static size_t inflated_bytes;

__typeof__(libdeflate_zlib_decompress) __real_libdeflate_zlib_decompress,
    __wrap_libdeflate_zlib_decompress;

enum libdeflate_result __wrap_libdeflate_zlib_decompress(struct libdeflate_decompressor *inflater,
                                                         const void *packed, size_t packed_size,
                                                         void *to, size_t size, size_t *written)
{
    inflated_bytes += size;
    return __real_libdeflate_zlib_decompress(inflater, packed, packed_size, to, size, written);
}

static struct file *open_file(swv_resolver **resolver)
{
    struct image image;
    assert_int_equal(swv_resolver_create(NULL, resolver), 0);
    assert_int_equal(swvi_image_open(&image, "t.so"), 0);
    struct file *file = swvi_file_for_image(*resolver, &image, "t.so");
    swvi_file_load(file);
    return file;
}

/* Function fN is on line N + 1 of a unit of its own. */
static void assert_named(struct file *file, int number)
{
    char name[16];
    snprintf(name, sizeof name, "f%d", number);
    const struct export *export = swvi_exports_next(swvi_file_exports(file), name, NULL);
    assert_non_null(export);
    const struct location *location = swvi_file_lookup(file, export->address);
    assert_string_equal(location->levels[0].name, name);
    assert_int_equal(location->levels[0].line, number + 1);
}

static void units_are_listed_only_as_far_as_needed(void **state)
{
    (void)state;
    shell("for n in $(seq 0 %d); do yes '' | head -n $n >u.s && "
          "echo \".globl f$n; .type f$n, @function; f$n: nop; .size f$n, .-f$n\" >>u.s && "
          "as -g u.s -o u$n.o && echo u$n.o; done >list && ld -shared @list -o t.so",
          UNITS - 1);
    swv_resolver *resolver;
    struct file *file = open_file(&resolver);
    assert_int_equal(file->debug_info.units_listed, 0);
    assert_named(file, 3);
    assert_in_range(file->debug_info.units_listed, 4, UNITS / 2);
    for (int number = 0; number < UNITS; number++)
        assert_named(file, number);
    assert_int_equal(file->debug_info.units_listed, UNITS);
    swv_resolver_destroy(resolver);
}

static size_t size_of(const struct image *image, const char *name)
{
    GElf_Shdr header;
    return swvi_image_section(image, name, &header) ? header.sh_size : 0;
}

static void macros_are_neither_inflated_nor_read(void **state)
{
    (void)state;
    write_file("t.c", "int f0(int x) { return x; }\n", 28);
    shell("gcc -O2 -g3 -include stdio.h -shared -fPIC t.c -o plain.so && "
          "objcopy --compress-debug-sections=zlib plain.so t.so");
    struct image plain;
    assert_int_equal(swvi_image_open(&plain, "plain.so"), 0);
    size_t texts = size_of(&plain, ".debug_str"), macros = size_of(&plain, ".debug_macro");
    swvi_image_close(&plain);

    swv_resolver *resolver;
    inflated_bytes = 0;
    struct file *file = open_file(&resolver);
    assert_named(file, 0);
    assert_in_range(inflated_bytes, texts, texts + macros - 1);
    assert_int_equal(size_of(&file->binary, ".debug_macro"), 0); /* so libdw passes it over too */
    swv_resolver_destroy(resolver);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fixture_test(units_are_listed_only_as_far_as_needed),
        fixture_test(macros_are_neither_inflated_nor_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
