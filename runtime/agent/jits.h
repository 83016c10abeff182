/* The agent's part in listening to JITs that never call us: see jitreg/import/. */
#ifndef SWV_RUNTIME_AGENT_JITS_H
#define SWV_RUNTIME_AGENT_JITS_H

#include "runtime/crash/jit_images.h"
#include "runtime/sampler/ring.h"

/* jits.c: looks at the modules that are loaded now, and from then on at each new one. */
void swvi_agent_listen_to_jits(void);

/* As the module that holds this address is loaded, before its constructors. */
void swvi_agent_note_jit(uintptr_t address);

/* frames.c: has a module's calls of LLVM's libunwind go through us. */
void swvi_agent_redirect_llvm_calls(uintptr_t address);

/*
 * jit_images.c: gives each frame that an image of GDB's list describes that image's id, as its
 * `definition`, and sends the image unless the recorder has it. Signal-safe.
 */
void swvi_agent_send_jit_images(struct swvi_ring *ring, const swv_stack *stack);

/* The same for crash reports. */
extern const struct swvi_jit_image_service swvi_agent_jit_images;

#endif
