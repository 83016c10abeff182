/*
 * For libFuzzer. Each input is taken for a section that a JIT has registered, and for an image of
 * GDB's list: in the host, and then as the recorder links it. The input is all the memory there is.
 */
#include <stdlib.h>
#include <string.h>

#include "jitreg/import/frames.h"
#include "jitreg/import/gdb_image.h"
#include "symbols/jit_object.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define BASE 0x100000

static const uint8_t *input;
static size_t input_size;

bool swvi_read_wild(struct swvi_memory *memory, void *to, uintptr_t from, size_t length)
{
    (void)memory;
    if (from - BASE > input_size || length > input_size - (from - BASE))
        return false;
    memcpy(to, input + (from - BASE), length);
    return true;
}

static void read_as_image(void)
{
    struct swvi_gdb_image image;
    if (!swvi_gdb_image_open(NULL, BASE, input_size, &image))
        return;
    for (uint32_t i = 0; i < image.section_count; i++) {
        if (!swvi_gdb_image_choose_code(NULL, &image, i))
            continue;
        uint8_t bytes[256];
        struct swvi_lone_fde lone;
        struct swvi_rule rule;
        uintptr_t address = image.code_start + image.code_size * 3 / 4;
        if (!swvi_gdb_image_fde(NULL, &image, address, bytes, sizeof bytes, &lone))
            continue;
        if (address - lone.fde.start >= lone.fde.length)
            abort();
        swvi_eh_rule(&lone.section, &lone.fde, address, &rule);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    input = data;
    input_size = size;
    swvi_import_frames(&(struct swvi_frames){BASE, (enum swvi_frames_form)(size % 3), BASE, 0});
    swvi_withdraw_frames(BASE);
    if (swvi_imported_tree.root)
        abort();
    read_as_image();
    char *copy = malloc(size);
    if (copy)
        swvi_jit_object_link(memcpy(copy, data, size), size);
    free(copy);
    return 0;
}
