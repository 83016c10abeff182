/*
 * The functions behind our __register_frame and its kin. RTLD_NEXT alone cannot find them: a
 * program in C gets its libgcc_s with a plugin, outside the global scope.
 */
#ifndef SWV_RUNTIME_AGENT_UNWINDERS_H
#define SWV_RUNTIME_AGENT_UNWINDERS_H

#include <stdbool.h>
#include <stdint.h>

#include "hosts/binary.h"

/* Only LLVM's libunwind has this. */
extern const char swvi_llvm_unwinder_sign[];

/*
 * The function that the code at `caller` would have been bound to without us, or 0. `name` must
 * be a constant. Only the first call for a module and a name takes the loader's locks.
 */
uintptr_t swvi_unwinder_function(const char *name, uintptr_t caller);

/* The same, from the module that holds `sibling` and no other. */
uintptr_t swvi_unwinder_sibling(const char *name, uintptr_t sibling);

/*
 * Before a module's constructors: makes those of its weak imports of these functions null that
 * would be null without us. Start-up code, such as LLVM's crtbegin.o, calls them if they exist.
 */
void swvi_unwinder_clear_weak_imports(const struct swvi_binary *binary);

#endif
