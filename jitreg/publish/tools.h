/* The tools, each in a file of its own. All but the loading happens inside a write. */
#ifndef SWV_JITREG_PUBLISH_TOOLS_H
#define SWV_JITREG_PUBLISH_TOOLS_H

#include "cfi/write.h"
#include "jitreg/record.h"

/* An entry of GDB's list. */
struct swvi_gdb_entry {
    struct swvi_gdb_entry *next, *previous;
    const void *image;
    uint64_t image_size;
};

/* An entry of libunwind's search table: offsets from the start of the code, and of eh_frame. */
struct swvi_fde_index {
    int32_t start, fde;
};

/* One copy of LLVM's libunwind. */
struct swvi_fde_calls {
    void (*add)(uintptr_t fde), (*remove)(uintptr_t fde);
};

struct swvi_publication {
    uint32_t tools;
    struct swvi_byte_sink eh_frame; /* empty if the code has neither rows nor an .eh_frame */
    struct swvi_byte_sink image;    /* for GDB */
    struct swvi_gdb_entry gdb;
    /* The arrays are room for structs that the libraries own while the code is published. */
    struct {
        const struct swvi_libgcc *list;
        uintptr_t storage[8];
    } libgcc[2];
    uintptr_t libunwind[16];
    struct swvi_fde_calls llvm[3];
    size_t fde_count;
    struct swvi_fde_index fdes[];
};

static inline const char *swvi_published_name(const swv_code *code)
{
    return code->name && *code->name ? code->name : "jit_code";
}

/* Writes a whole section for code that has FDEs, and fills in an entry of `index` for each. */
void swvi_publish_write_eh_frame(struct swvi_byte_sink *out, const swv_code *code,
                                 struct swvi_fde_index *index);

/* Writes a jitdump's record of unwind data. `fdes` is room for such an index. */
void swvi_jitdump_put_unwind(struct swvi_byte_sink *out, const swv_code *code, uint64_t time,
                             struct swvi_fde_index *fdes);

/* Both return 0, or why the file could not be written. */
int swvi_perf_map_add(const swv_code *code);
int swvi_jitdump_add(const swv_code *code);

/* A writable global variable of the main program, of at least this size; or NULL. */
void *swvi_program_variable(const char *name, size_t size);

void swvi_gdb_load(void);
void swvi_gdb_write_image(struct swvi_byte_sink *out, const swv_code *code);
void swvi_gdb_add(const swv_code *code);
void swvi_gdb_remove(const swv_code *code);

/* Stores libgcc's lists in the publication, and returns whether the process has any. */
bool swvi_libgcc_find(struct swvi_publication *publication);
void swvi_libgcc_add(const swv_code *code);
void swvi_libgcc_remove(const swv_code *code);

/* The same for the copies of LLVM's libunwind that the process has now. */
bool swvi_llvm_find(struct swvi_publication *publication);
void swvi_llvm_add(const swv_code *code);
void swvi_llvm_remove(const swv_code *code);

bool swvi_libunwind_tables_load(void);
void swvi_libunwind_add(const swv_code *code);
void swvi_libunwind_remove(const swv_code *code);

#endif
