/* What attaching needs to know of the processor's instructions and of the kernel's frames. */
#ifndef SWV_CLI_ATTACH_MACHINE_H
#define SWV_CLI_ATTACH_MACHINE_H

#include "cli/attach/space.h"

/* Where the bytes, which stand at `address`, would jump to; or 0 if they are no direct jump. */
uintptr_t swvi_jump_target(const uint8_t *code, size_t size, uintptr_t address);

/* Whether the bytes before this address can be a call. */
bool swvi_follows_call(const struct swvi_space *space, uintptr_t address);

/* Whether the code at this address returns from a signal handler. */
bool swvi_is_signal_return(const struct swvi_space *space, uintptr_t address);

/* Whether what follows a handler's return address at this slot looks like a signal's frame. */
bool swvi_is_signal_frame(const struct swvi_space *space, uintptr_t slot);

#endif
