/*
 * Unwind data for a jitdump. `perf inject` makes an ELF file of each piece of code, in which the
 * .eh_frame and its index follow the code directly. All their pointers must be relative to that.
 */
#include <dlfcn.h>

#include "cfi/bytes.h"
#include "jitreg/jitdump.h"
#include "jitreg/lookup.h"
#include "jitreg/publish/tools.h"

/* The header of an .eh_frame_hdr. Pairs of offsets from it follow: of code, and of its FDE. */
struct index_header {
    uint8_t version, pointer_encoding, count_encoding, table_encoding;
    int32_t eh_frame;
    uint32_t count;
};

/*
 * A perf that unwinds with libunwind reads the data through a mapping that it imagines after the
 * code. Whatever really lies there would get this code's name, so the room must be free.
 */
static bool is_free(uintptr_t start, size_t size)
{
    struct dl_find_object object;
    if (_dl_find_object((void *)(start + size - 1), &object) == 0)
        return false;
    for (uintptr_t address = start; address < start + size; address++)
        if (swvi_code_find(address))
            return false;
    return true;
}

void swvi_jitdump_put_unwind(struct swvi_byte_sink *out, const swv_code *code, uint64_t time,
                             struct swvi_fde_index *fdes)
{
    size_t count = code->publication->fde_count, start = out->size;
    uintptr_t length = code->range.end - code->range.start, padded = length + -length % 8;
    struct dump_unwind record = {{DUMP_UNWIND, 0, time}, 0, 0, 0};
    swvi_put(out, NULL, sizeof record);

    struct swvi_byte_sink section = {out->data ? out->data + out->size : NULL, 0,
                                     code->range.start + padded};
    swvi_publish_write_eh_frame(&section, code, fdes);
    int32_t index_offset = (int32_t)section.size;
    struct index_header header = {1,
                                  POINTER_PC_RELATIVE | POINTER_S32,
                                  POINTER_U32,
                                  POINTER_DATA_RELATIVE | POINTER_S32,
                                  -index_offset - (int32_t)offsetof(struct index_header, eh_frame),
                                  (uint32_t)count};
    swvi_put(&section, &header, sizeof header);
    for (size_t i = 0; i < count; i++) {
        int32_t pair[] = {(int32_t)(fdes[i].start - padded - index_offset),
                          fdes[i].fde - index_offset};
        swvi_put(&section, pair, sizeof pair);
    }
    out->size += section.size;
    swvi_put(out, NULL, -section.size % 8);

    record.record.size = (uint32_t)(out->size - start);
    record.size = section.size;
    record.index_size = section.size - (size_t)index_offset;
    if (out->data && is_free(code->range.end, padded - length + section.size))
        record.mapped_size = section.size;
    swvi_put(&(struct swvi_byte_sink){.data = out->data, .size = start}, &record, sizeof record);
}
