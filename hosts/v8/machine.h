/*
 * What calibration learns of V8's own machine code. V8's "builtins" are routines that its compilers
 * generated when V8 was built. They lie side by side in the "blob", a part of the module's text
 * that has no unwind data, and an isolate may map the blob a second time to have it near its own
 * code.
 *
 * Addresses here are those of the file.
 */
#ifndef SWV_HOSTS_V8_MACHINE_H
#define SWV_HOSTS_V8_MACHINE_H

#include <stackweave/vm.h>

#define V8_MAX_BUILTINS 4096
#define V8_MAX_CPP_BUILTINS 1024
#define V8_MAX_WORK_RANGES 1024
#define V8_SCRIPT_NAMES_BYTES 32768
#define V8_BLOB_PARTS 2048
#define V8_WORK_PARTS 8192

/* What a builtin is to the walk. Those from V8_PLUMBING on are folded away. */
enum v8_role {
    V8_ROUTINE,       /* does work of its own, such as a sort or a property look-up */
    V8_BARRIER,       /* a routine that keeps all registers, so its caller needs no frame */
    V8_PLUMBING,      /* only passes a call on */
    V8_HANDLER,       /* runs one kind of bytecode */
    V8_INTERPRETER,   /* its frame is an interpreted function's */
    V8_ENTRY,         /* C++ calls JavaScript through it */
    V8_EXIT,          /* JavaScript calls C++ through it */
    V8_PROLOGUE,      /* builds the frame of the Sparkplug code that called it */
    V8_WASM_PROLOGUE, /* does the same for WebAssembly's first tier */
    V8_SWITCH,        /* moves WebAssembly to or from a stack of its own, to wait for a promise */
    V8_TRANSFER,      /* takes a function's frame from one piece of code to another */
    V8_DEOPTIMIZER    /* rewrites the top of the stack */
};

struct v8_builtin {
    uint32_t own_name;    /* the address of V8's name for it */
    uint16_t script_name; /* an offset in script_names, or 0 */
    uint8_t role;         /* enum v8_role */
    uint8_t reserved;
};

/* A builtin that is a C++ function. Its routine in the blob only jumps to a V8_EXIT. */
struct v8_cpp_builtin {
    uint32_t start;
    uint32_t script_name;
};

/* What one of V8's C++ functions does. */
enum v8_work {
    V8_OTHER_WORK,
    V8_COLLECTING,
    V8_COMPILING,
    V8_PASSING_CALLS /* into JavaScript, or out to an embedder's function */
};

struct v8_work_range {
    uint32_t start, end;
    uint32_t work; /* enum v8_work */
};

/* Offsets in a WasmCode, which describes one piece of WebAssembly's machine code. */
struct v8_wasm_code {
    uint8_t size, index;
    uint8_t kind;           /* 0 if all that have an index are functions */
    uint8_t inlinings_size; /* 0 if this V8 inlines no calls */
};

struct v8_machine {
    uint32_t blob, blob_size;
    bool blob_has_symbols;
    uint8_t blob_shift, work_shift; /* see first_builtins */

    /* Offsets in an isolate, and that of the start and size in its CodeRange. */
    uint32_t isolate_blob, isolate_code_range, code_range_region;

    uint32_t first_entry; /* the builtins that are a V8_ENTRY stand together */

    /* In the V8_PROLOGUE: where it pops and pushes its return address, and the register between. */
    uint32_t prologue_pop, prologue_push, prologue_register;

    /* The object that a regular expression's code is given, and the offset of the pattern in it. */
    uint16_t regexp_type, regexp_pattern;

    uint32_t wasm_manager; /* the variable that points to the WasmCodeManager; 0 if there is none */
    struct v8_wasm_code wasm_code;

    /* Each table is in the order of its addresses. A builtin's index is also V8's number for it. */
    uint32_t builtin_count, cpp_builtin_count, work_range_count;
    uint32_t builtin_offsets[V8_MAX_BUILTINS];
    struct v8_builtin builtins[V8_MAX_BUILTINS];
    struct v8_cpp_builtin cpp_builtins[V8_MAX_CPP_BUILTINS];
    struct v8_work_range work_ranges[V8_MAX_WORK_RANGES];
    char script_names[V8_SCRIPT_NAMES_BYTES];

    /*
     * A binary search would miss the processor's caches at most of its steps. So addresses are cut
     * into parts by a shift. A part of the blob has its first builtin, and a part of the module has
     * a bit that says whether a work range touches it.
     */
    uint16_t first_builtins[V8_BLOB_PARTS];
    uint64_t has_work[V8_WORK_PARTS / 64];
};

struct swvi_binary;

/* Fills a zeroed machine. Returns NULL, or why this build is refused. */
const char *swvi_v8_learn_machine(const struct swvi_binary *binary, unsigned major_version,
                                  struct v8_machine *machine);

/* The rest is signal-safe. */

/* Fills the parts, once all else has been learnt. */
void swvi_v8_index_machine(struct v8_machine *machine);

/* Whether all counts and offsets are within bounds. */
bool swvi_v8_machine_is_sound(const struct v8_machine *machine);

/* The name by which scripts know a builtin, such as "Array.prototype.map"; or NULL. */
const char *swvi_v8_builtin_name(const struct v8_machine *machine, unsigned builtin);

/* The same for the C++ function that starts at this address. */
const char *swvi_v8_cpp_builtin_name(const struct v8_machine *machine, uintptr_t start);

/* The builtin that holds this offset, which must be less than blob_size. */
unsigned swvi_v8_builtin_at(const struct v8_machine *machine, uint32_t offset);

enum v8_work swvi_v8_work_at(const struct v8_machine *machine, uintptr_t address);

#endif
