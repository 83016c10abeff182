#include "jitreg/publish/publish.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#include "jitreg/publish/tools.h"

#define UNWINDERS (SWV_PUBLISH_LIBGCC | SWV_PUBLISH_LIBUNWIND)
#define ALL_TOOLS (SWV_PUBLISH_PERF_MAP | SWV_PUBLISH_JITDUMP | SWV_PUBLISH_GDB | UNWINDERS)

void swvi_publish_write_eh_frame(struct swvi_byte_sink *out, const swv_code *code,
                                 struct swvi_fde_index *index)
{
    uintptr_t start = code->range.start;
    if (code->eh) {
        for (size_t i = 0; i < code->eh->count; i++) {
            const struct swvi_fde *fde = &code->eh->fdes[i];
            index[i].start = (int32_t)(fde->start - start);
            index[i].fde = (int32_t)swvi_eh_write_copy(out, &code->eh->section, fde);
        }
    } else {
        index->start = (int32_t)code->rows->code_offset;
        index->fde = (int32_t)swvi_eh_write_rows(out, start, code->range.end - start, code->rows,
                                                 code->row_count);
    }
    swvi_put(out, NULL, 4);
}

static void write_eh_frame(struct swvi_byte_sink *out, const swv_code *code)
{
    swvi_publish_write_eh_frame(out, code, code->publication->fdes);
}

/* A process may hold both: glibc's backtrace uses libgcc, whichever its exceptions use. */
static bool find_exception_unwinders(struct swvi_publication *publication)
{
    bool has_libgcc = swvi_libgcc_find(publication);
    return swvi_llvm_find(publication) || has_libgcc;
}

static bool make(struct swvi_byte_sink *out, const swv_code *code,
                 void (*write)(struct swvi_byte_sink *, const swv_code *))
{
    write(out, code);
    *out = (struct swvi_byte_sink){.data = malloc(out->size)};
    if (out->data)
        write(out, code);
    return out->data;
}

int swvi_publish_prepare(swv_code *code, uint32_t tools)
{
    if (!tools)
        return 0;
    size_t fde_count = code->eh ? code->eh->count : code->row_count != 0;
    if (tools & ~ALL_TOOLS)
        return -EOPNOTSUPP;
    if (tools & UNWINDERS && !fde_count)
        return -EINVAL;

    struct swvi_publication *made = calloc(1, sizeof *made + fde_count * sizeof *made->fdes);
    if (!made)
        return -ENOMEM;
    made->tools = tools;
    made->fde_count = fde_count;
    code->publication = made;
    if ((tools & SWV_PUBLISH_LIBGCC && !find_exception_unwinders(made)) ||
        (tools & SWV_PUBLISH_LIBUNWIND && !swvi_libunwind_tables_load()))
        return -ELIBACC;
    if (tools & (UNWINDERS | SWV_PUBLISH_GDB) && fde_count &&
        !make(&made->eh_frame, code, write_eh_frame))
        return -ENOMEM;
    if (tools & SWV_PUBLISH_GDB)
        swvi_gdb_load();
    if (tools & SWV_PUBLISH_GDB && !make(&made->image, code, swvi_gdb_write_image))
        return -ENOMEM;
    return 0;
}

static int write_files(const swv_code *code, uint32_t tools)
{
    /* A thread cancelled in open or write would keep every other writer out. */
    int state, error = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    if (tools & SWV_PUBLISH_JITDUMP)
        error = swvi_jitdump_add(code);
    if (tools & SWV_PUBLISH_PERF_MAP && !error)
        error = swvi_perf_map_add(code);
    pthread_setcancelstate(state, NULL);
    return error;
}

int swvi_publish(const swv_code *code)
{
    if (!code->publication)
        return 0;
    uint32_t tools = code->publication->tools;
    int error = write_files(code, tools);
    if (error)
        return error;
    if (tools & SWV_PUBLISH_GDB)
        swvi_gdb_add(code);
    if (tools & SWV_PUBLISH_LIBGCC) {
        swvi_libgcc_add(code);
        swvi_llvm_add(code);
    }
    if (tools & SWV_PUBLISH_LIBUNWIND)
        swvi_libunwind_add(code);
    return 0;
}

void swvi_publish_withdraw(const swv_code *code)
{
    uint32_t tools = code->publication ? code->publication->tools : 0;
    if (tools & SWV_PUBLISH_GDB)
        swvi_gdb_remove(code);
    if (tools & SWV_PUBLISH_LIBGCC) {
        swvi_libgcc_remove(code);
        swvi_llvm_remove(code);
    }
    if (tools & SWV_PUBLISH_LIBUNWIND)
        swvi_libunwind_remove(code);
}

void swvi_publish_free(struct swvi_publication *publication)
{
    if (!publication)
        return;
    free(publication->eh_frame.data);
    free(publication->image.data);
    free(publication);
}
