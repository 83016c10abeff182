/*
 * libffi: layouts for its closure trampolines, and names for closures. ffi_call needs neither.
 * Nothing here links libffi or needs its header.
 *
 *     swv_ffi_name *name;
 *     swv_ffi_name_create("on_click", FFI_FN(handler), data, &name);
 *     ffi_prep_closure_loc(closure, &cif, SWV_FFI_DISPATCH, name, code);
 */
#ifndef STACKWEAVE_FFI_H
#define STACKWEAVE_FFI_H

#include <stackweave/common.h>

SWV_BEGIN_DECLS

/*
 * Makes the trampolines of all closures, which have no unwind data, exact at every instruction.
 * It takes one of the SWV_MAX_VMS places, and later calls do nothing. Returns 0 or
 * swv_vm_register's error.
 */
SWV_API int swv_ffi_attach(void);

#define SWV_FFI_MAX_NAME 127

typedef struct swv_ffi_name swv_ffi_name;

/*
 * Wraps a closure's function and user data, as ffi_prep_closure_loc would take them, with a copy
 * of a name. While the function runs, a frame of that name stands between it and libffi. Calls
 * swv_ffi_attach. Returns 0, -EINVAL, -ENAMETOOLONG, -ENOMEM or swv_ffi_attach's error.
 */
SWV_API int swv_ffi_name_create(const char *text, void (*function)(void), void *user,
                                swv_ffi_name **out);

/* Once the closure will not be called again. Its own function may do this. NULL is ignored. */
SWV_API void swv_ffi_name_destroy(swv_ffi_name *name);

/*
 * The function to give to libffi, with an swv_ffi_name as its user data. Exceptions and longjmp
 * may pass through it. Signal-safe.
 */
SWV_API void swv_ffi_dispatch(void *cif, void *result, void **arguments, void *name);

/* The same, with the type that libffi asks for. */
#define SWV_FFI_DISPATCH ((void (*)(ffi_cif *, void *, void **, void *))swv_ffi_dispatch)

SWV_END_DECLS

#endif
