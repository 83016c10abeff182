/* Stepping by the unwind data that other JITs give to libgcc, or list for GDB. */
#ifndef SWV_NATIVE_IMPORTED_H
#define SWV_NATIVE_IMPORTED_H

#include "native/cursor.h"

/*
 * Returns DECLINED, or as swvi_cursor_step does. Call it inside the registry's guard; `rule` is
 * room to work in.
 */
int swvi_step_imported(struct swvi_cursor *cursor, struct swvi_rule *rule, struct swvi_step *step);

#endif
