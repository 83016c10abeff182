/* A libFuzzer target: the input is a binary, and is also tried as a compressed stream and as a
 * .debug_frame.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/inflate.h"
#include "base/unzstd.h"
#include "cfi/index.h"
#include "cli/unwind_survey.h"
#include "symbols/sectionless.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void index_as_debug_frame(const uint8_t *data, size_t size)
{
    const struct swvi_section section = {.data = data, .size = size, .is_debug_frame = true};
    struct swvi_fde_index index;
    swvi_fde_index_build(&index, &section, 0, &(struct swvi_code_range){16, 1 << 20}, 1);
    for (size_t i = 0; i < index.count; i++) {
        uintptr_t last = index.base + index.entries[i].start + index.entries[i].length - 1;
        struct swvi_fde fde;
        struct swvi_rule rule;
        if (swvi_fde_index_find(&index, last) != &index.entries[i] ||
            swvi_eh_read_fde(&section, index.entries[i].offset, &fde) != 0)
            abort();
        swvi_eh_rule(&section, &fde, last, &rule);
    }
    free(index.entries);
}

static void read_as_file(const uint8_t *data, size_t size)
{
    static struct swvi_unwind_survey survey;
    char path[32];
    int fd = memfd_create("input", 0);
    if (write(fd, data, size) != (ssize_t)size)
        abort();
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    swvi_unwind_survey(path, &survey);
    struct image image;
    elf_version(EV_CURRENT);
    if (swvi_image_from_descriptor(&image, fd) == 0)
        swvi_sectionless_mend(&image);
    swvi_image_close(&image);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint8_t unpacked[4096];
    swvi_inflate(unpacked, sizeof unpacked, data, size);
    swvi_unzstd(unpacked, sizeof unpacked, data, size);
    index_as_debug_frame(data, size);
    read_as_file(data, size);
    return 0;
}
