/* Registering a whole compiled module from its ELF object. Needs the `stackweave` library. */
#ifndef STACKWEAVE_OBJECT_H
#define STACKWEAVE_OBJECT_H

#include <stackweave/code.h>

SWV_BEGIN_DECLS

/* Where a section of the object was loaded, or NULL. `index` is its number in the object. */
typedef const void *swv_section_address_fn(const char *name, uint32_t index, void *user);

/* Where a global function of the object was loaded, or NULL. The name is the linker's. */
typedef const void *swv_symbol_address_fn(const char *name, void *user);

/*
 * The place of each section of code is the first of these that is known: the address in its header,
 * as in the images that JITs make for GDB; the answer of section_address; or that of symbol_address
 * for one function in it. A section with none of them is left out. Both callbacks are optional, and
 * are called only during swv_object_register.
 */
typedef struct swv_object_desc {
    size_t size;
    const void *bytes; /* a relocatable object, or one that is linked at its final addresses */
    size_t length;
    swv_section_address_fn *section_address;
    swv_symbol_address_fn *symbol_address;
    void *user;
    uint32_t publish; /* SWV_PUBLISH_PERF_MAP, _JITDUMP and _GDB */
    uint32_t tier;    /* the host's own number, up to 255 */
} swv_object_desc;

typedef struct swv_object swv_object;

/*
 * Registers each function of an object as swv_code_register would: its name from the symbols, its
 * layout from .eh_frame or .debug_frame, and its lines and inlined calls from the DWARF. Call it
 * when the code is in place, and before it first runs. The bytes are not needed afterwards. out may
 * be NULL if the code stays for good.
 *
 * Returns the number of functions. An error registers none, and is one of swv_code_register's or:
 *
 *   -ENOEXEC  it is no ELF object for this machine, or has 65,280 sections or more
 *   -ENOENT   no function of it has a known place
 *   -ESTALE   symbol_address led to other code than the object's, such as a stub. For a weak
 *             function that is no error, since the linker may have chosen another module's copy
 *   -EINVAL   also for publishing to an unwinder, which the JIT's own linker does
 */
SWV_API int swv_object_register(const swv_object_desc *desc, swv_object **out);

/* Removes its functions and frees the handle, as swv_code_unregister does. NULL is fine. */
SWV_API int swv_object_unregister(swv_object *object);

SWV_END_DECLS

#endif
