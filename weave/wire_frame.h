/*
 * A frame as bytes, for another process or a later time: the one form that the sampler's ring and
 * crash reports both use. Signal-safe.
 *
 * A program that is linked with release 1.0 sends this layout to the command that names its crash
 * reports, so the fixed part cannot change.
 */
#ifndef SWV_WEAVE_WIRE_FRAME_H
#define SWV_WEAVE_WIRE_FRAME_H

#include <stackweave/capture.h>

enum swvi_wire_text {
    WIRE_NAME,
    WIRE_SOURCE,
    WIRE_VM,
    WIRE_PATH,
    WIRE_BUILD_ID,
    WIRE_TEXTS
};

/*
 * Its texts follow, in order and unpadded. Each has its NUL, except for the build ID. Last come the
 * numbers at the end of swv_frame, from `definition` on. A reader takes as many as it knows.
 */
struct swvi_wire_frame {
    uint64_t pc, function_start;
    uint64_t module_id, module_start, module_end, module_bias; /* id 0 if it has no module */
    int32_t line, first_line;
    uint32_t flags;
    uint8_t kind, trust, tier, unused;
    uint32_t sizes[WIRE_TEXTS]; /* 0 for a text that is absent */
    uint32_t tail_size;         /* 0 if those numbers are all 0 */
};

/* Bytes that are to be sent. */
struct swvi_piece {
    const void *bytes;
    size_t size;
};

#define WIRE_FRAME_PIECES (1 + WIRE_TEXTS + 1)

/*
 * Fills *fixed, and lists it and the frame's texts as the pieces to send. Returns their total size.
 * Without `module_texts`, the module's path and build ID are left out, for a reader that already
 * knows the module by its id.
 */
size_t swvi_wire_frame_write(const swv_frame *frame, bool module_texts,
                             struct swvi_wire_frame *fixed,
                             struct swvi_piece pieces[static WIRE_FRAME_PIECES]);

/*
 * Reads a frame from `size` bytes, which need no alignment and may be damaged in any way. Returns
 * how many it took, or 0 if they hold no valid frame. The frame's texts point into the bytes. If it
 * has a module, that is *module.
 */
size_t swvi_wire_frame_read(const void *bytes, size_t size, swv_frame *frame, swv_module *module);

#endif
