/* What the parts of the libffi adapter share, the dispatcher's assembly included. */
#ifndef SWV_HOSTS_FFI_ADAPTER_H
#define SWV_HOSTS_FFI_ADAPTER_H

/* Offsets in struct swv_ffi_name. */
#define NAME_FUNCTION 128
#define NAME_USER 136

#ifndef __ASSEMBLER__

#include <stackweave/ffi.h>
#include <stackweave/vm.h>

struct swv_ffi_name {
    char text[SWV_FFI_MAX_NAME + 1];
    void (*function)(void);
    void *user;
};

_Static_assert(offsetof(swv_ffi_name, function) == NAME_FUNCTION, "the dispatcher's offset");
_Static_assert(offsetof(swv_ffi_name, user) == NAME_USER, "the dispatcher's offset");

/*
 * The instructions of the dispatcher during which a copy of the closure's name lies at sp. The name
 * is copied because a closure may free itself while it runs. A reference count would not do, since
 * a longjmp out of the closure would leave the count raised for ever.
 */
extern const void *const swvi_ffi_named_start, *const swvi_ffi_named_end;

#define STUB_MAX_STEPS 8

/* One instruction, as a little-endian number. */
struct swvi_ffi_step {
    uint64_t bits;
    uint64_t varying; /* bits that differ between builds of libffi */
    uint8_t length;   /* 0 ends the stub */
    uint8_t pushed;   /* bytes that the stub holds on the stack before this instruction runs */
};

/* A stub: a short run of libffi's code that has no unwind data, and no branch but its last. */
struct swvi_ffi_stub {
    struct swvi_ffi_step steps[STUB_MAX_STEPS];
};

/* Ends with an empty stub. */
extern const struct swvi_ffi_stub swvi_ffi_stubs[];

/* The instruction that may precede a stub, to make it a valid target of indirect branches. */
extern const struct swvi_ffi_step swvi_ffi_landing_pad;

swv_layout_fn swvi_ffi_layout;
swv_walk_fn swvi_ffi_walk;

#endif
#endif
