/* Reading the tables of an extension module whose file is damaged. The sanitizers judge it too. */
#include <stdlib.h>
#include <string.h>

#include "hosts/table.h"
#include "symbols/file.h"
#include "tests/support/test.h"

#define ROUNDS 300

/* How many of the file's pieces of code have a name. */
static size_t count_names(const char *bytes, size_t size)
{
    swv_resolver *resolver;
    struct image image;
    size_t count = 0;
    assert_int_equal(swv_resolver_create(NULL, &resolver), 0);
    write_file("damaged.so", bytes, size);
    struct file *file = swvi_image_open(&image, "damaged.so") == 0
                            ? swvi_file_for_image(resolver, &image, "damaged.so")
                            : NULL;
    struct builtins *builtins = file ? swvi_builtins_of(file, &swvi_python_naming) : NULL;
    for (size_t i = 0; builtins && i < file->starts.count; i++) {
        const struct builtin *builtin = swvi_builtin_at(file, builtins, file->starts.items[i]);
        assert_true(!builtin || strlen(builtin->name) < 1024);
        count += builtin != NULL;
    }
    swv_resolver_destroy(resolver);
    return count;
}

static void damage_costs_only_names(void **state)
{
    (void)state;
    size_t size, changed = 0;
    char *original = read_file(TEST_LIB_DIR "/extension.abi3.so", &size), *bytes = malloc(size);
    size_t whole = count_names(original, size);
    assert_true(whole >= 15);
    for (uint64_t round = 0, seed = 0; round < ROUNDS; round++) {
        memcpy(bytes, original, size);
        /* Words are copied about as well, so that pointers lead to tables of the wrong kind. */
        for (int i = 0; i < 20; i++) {
            size_t to = next_random(&seed) % (size / 8), from = next_random(&seed) % (size / 8);
            memcpy(bytes + 8 * to, original + 8 * from, 8);
            bytes[next_random(&seed) % size] = (char)next_random(&seed);
        }
        changed += count_names(bytes, size) != whole;
    }
    assert_true(changed > ROUNDS / 10);
    free(bytes);
    free(original);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(damage_costs_only_names)};
    return cmocka_run_group_tests(tests, enter_scratch_folder, leave_scratch_folder);
}
