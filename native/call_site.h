/* Reading code at addresses that may be garbage, and what it says of a return address. */
#ifndef SWV_NATIVE_CALL_SITE_H
#define SWV_NATIVE_CALL_SITE_H

#include "native/cursor.h"

enum swvi_verdict {
    NO,
    MAYBE,
    YES
};

/* Copies code, or a slot that code jumps through. */
bool swvi_read_code(struct swvi_cursor *cursor, void *to, uintptr_t from, size_t length);

/* Copies the code around pc. False if none of it can be read. */
bool swvi_view_code(struct swvi_cursor *cursor, uintptr_t pc, uint8_t *buffer, size_t size,
                    struct swvi_code_view *view);

/* How much of such a buffer lies before pc. */
#define VIEW_BEFORE 16

/*
 * Whether address is on the stack, or in a module but outside its code. Call this and those below
 * inside the registry's guard.
 */
bool swvi_is_data(struct swvi_cursor *cursor, uintptr_t address);

struct swvi_branch swvi_call_before(struct swvi_cursor *cursor, uintptr_t address);

/* Whether address follows a call, or is one that a known runtime pushes in place of a call. */
bool swvi_is_return_address(struct swvi_cursor *cursor, uintptr_t address);

/* Where the call before a return address went, past any stubs. False unless the call says. */
bool swvi_find_callee(struct swvi_cursor *cursor, uintptr_t address, uintptr_t *entry);

/*
 * Whether the call before a return address can have led to the frame's function. On YES, *entry is
 * the start of that function. With `frameless`, the function must also not have made a frame on its
 * way to pc.
 */
enum swvi_verdict swvi_check_call(struct swvi_cursor *cursor, uintptr_t address, bool frameless,
                                  uintptr_t *entry);

#endif
