/*
 * Turns a chunk's name into a frame's source. Lua names a chunk "@path" if it came from a file,
 * "=label" if the host chose a label, and otherwise by the chunk's own text. Signal-safe.
 */
#ifndef SWV_HOSTS_LUA_CHUNK_H
#define SWV_HOSTS_LUA_CHUNK_H

#include <stackweave/vm.h>

/* The least room in which a quoted text fits. */
#define SWVI_CHUNK_BUFFER 64

enum swvi_chunk_kind {
    SWVI_CHUNK_FILE, /* its functions can be named later, from the file's text */
    SWVI_CHUNK_LABEL,
    SWVI_CHUNK_TEXT
};

/*
 * Sets the frame's source, and SWV_FRAME_SOURCE_FILE, from the `length` bytes at `name` in the VM.
 * `buffer` holds the first `copied` of those bytes: all of them, or at least SWVI_CHUNK_BUFFER - 1.
 * The buffer is overwritten, and the frame may point into it.
 */
enum swvi_chunk_kind swvi_chunk_set_source(swv_vm_frame *frame, uintptr_t name, size_t length,
                                           char buffer[static SWVI_CHUNK_BUFFER], size_t copied);

/*
 * Whether a frame's definition holds all of its chunk's text. A function of several lines then has
 * no twin, and needs no instance. A name of one short line may be a label that many chunks share.
 */
bool swvi_chunk_is_digested(const swv_vm_frame *frame, enum swvi_chunk_kind kind, size_t length);

#endif
