/* Registering generated code, so that it unwinds, weaves and has names. */
#ifndef STACKWEAVE_CODE_H
#define STACKWEAVE_CODE_H

#include <stackweave/capture.h>

SWV_BEGIN_DECLS

/* Where the caller's value of a register is kept. */
typedef struct swv_saved_reg {
    uint16_t reg;    /* enum swv_reg; SWV_REG_NONE ends the list */
    uint16_t in_reg; /* in this register; or with SWV_REG_NONE, */
    int32_t offset;  /* in memory at CFA + offset */
} swv_saved_reg;

enum {
    SWV_ROW_CFA_LOADED = 1 << 0, /* CFA = *(cfa_reg + cfa_offset) + cfa_addend */
    SWV_ROW_ROOT = 1 << 1,       /* the frame has no caller: a fiber begins here */
    SWV_ROW_SWITCHING = 1 << 2   /* the caller cannot be found: end with SWV_END_SWITCHING */
};

#define SWV_ROW_MAX_SAVED 12

/*
 * The frame's layout from code_offset up to the next row. The CFA is the stack pointer as it was
 * before the call. With the other fields zero, the return address is where a call leaves it
 * (CFA - 8; x30 on aarch64) and other registers are unchanged.
 */
typedef struct swv_layout_row {
    uint32_t code_offset;
    uint32_t cfa_reg; /* CFA = cfa_reg + cfa_offset */
    int32_t cfa_offset;
    int32_t cfa_addend;
    uint32_t flags; /* SWV_ROW_* */
    swv_saved_reg saved[SWV_ROW_MAX_SAVED];
    uint32_t reserved[3];
} swv_layout_row;

/*
 * Gives the layout of a frame while the walk stands at it. It runs in the handler, under the rules
 * in vm.h. The frame is the last so far, swv_walk_frame(walk, index), and has no cfa yet; of the
 * frames before it, only registers of the interrupted one (SWV_WALK_INTERRUPTED) can be read.
 * Fill *row, which is zeroed, and return true; or return false to decline. The answer is never
 * cached.
 */
typedef bool swv_layout_fn(swv_walk *walk, int index, swv_layout_row *row, void *user);

typedef struct swv_code_desc {
    size_t size;
    const void *start;
    size_t length;
    const char *name;
    const swv_layout_row *rows;
    size_t row_count;
} swv_code_desc;

typedef struct swv_code swv_code;

SWV_API int swv_code_register(const swv_code_desc *desc, swv_code **out);
SWV_API int swv_code_unregister(swv_code *code);

SWV_END_DECLS

#endif
