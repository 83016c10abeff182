/*
 * Lua functions have no names, and a call site gives only that of a variable. The line that
 * defines one usually says what people call it: M.parse, obj:method.
 */
#ifndef SWV_SYMBOLS_LUA_NAMES_H
#define SWV_SYMBOLS_LUA_NAMES_H

#include "symbols/process.h"

/*
 * Gives `out`, whose source is set, the name in the frame's definition, if the script is the text
 * that the VM held at taken_ns. A frame that disproves a text from which names may have been given
 * adds to process->scripts_disproved.
 */
void swvi_lua_name(struct swvi_process *process, const swv_frame *frame, uint64_t taken_ns,
                   swv_source_frame *out);

#endif
