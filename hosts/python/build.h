/* What calibration learns about one build of CPython. Its addresses are those of the file. */
#ifndef SWV_HOSTS_PYTHON_BUILD_H
#define SWV_HOSTS_PYTHON_BUILD_H

#include <stdbool.h>
#include <stdint.h>

/* The function that interprets bytecode. Each call of it is a "loop". */
#define PYTHON_LOOP "_PyEval_EvalFrameDefault"

#define OLDEST_MINOR 10
#define NEWEST_MINOR 15

/* The walk copies the heads of these objects, so their fields must lie within this many bytes. */
#define FRAME_BYTES 112
#define CODE_BYTES 240
#define STRING_BYTES 80

/* Fields of a type, as distances from the end of its PyObject. */
enum {
    TYPE_NAME = 8,
    TYPE_SIZE = 16,
    TYPE_FAMILY = 155, /* the byte of its flags that says which built-in type it derives from */
    TYPE_MEMBERS = 224
};

enum {
    FAMILY_INT = 1 << 0,
    FAMILY_TUPLE = 1 << 2,
    FAMILY_BYTES = 1 << 3,
    FAMILY_STR = 1 << 4
};

/* Offsets of fields, in bytes. One that a version lacks is 0. */
struct python_layout {
    uint16_t header; /* the size of a PyObject, which ends with the pointer to its type */
    struct {
        uint16_t interpreters;
    } runtime;
    struct {
        uint16_t next, threads;
    } interpreter;
    struct {
        uint16_t next, id;
        uint16_t frame;               /* not in 3.11 and 3.12, where the cframe has it */
        uint16_t cframe, root_cframe; /* up to 3.12 */
        /* From 3.11. A pointer to the current chunk of frames, and then that chunk's top and limit.
         */
        uint16_t chunk;
        uint16_t exceptions; /* the innermost running generator's record of them, or the thread's */
    } thread;
    struct {
        uint16_t frame, previous;
    } cframe;
    struct {
        uint16_t first, end; /* the span of the fields below */
        uint16_t code, previous, instruction;
        uint16_t owner, is_entry;        /* from 3.11; the second in 3.11 alone */
        uint16_t bytecode_copy;          /* which thread's copy it runs, if there is no GIL */
        uint16_t generator, stack_depth; /* in 3.10 */
    } frame;
    struct {
        uint16_t size;
        uint16_t counts; /* of arguments and so on: 32-bit numbers, up to first_line */
        uint16_t first_line, version;
        uint16_t file, name, lines, constants, names, variables;
        uint16_t bytecode; /* in place; in 3.10, a pointer to a bytes object */
        uint16_t bytecode_copies, executors;
    } code;
    struct {
        uint16_t ascii, compact; /* the sizes of the two heads */
        uint16_t kind_bit;
    } string;
    uint16_t tuple_items;
};

/*
 * A program that refers to a library's variable gets its own copy, which the library then uses too.
 * The library's slot in its global offset table says which is in use.
 */
struct python_variable {
    uint64_t address;
    uint64_t slot; /* 0 if it has none */
};

/* The loop's own frame on the C stack. */
struct python_loop_frame {
    uint16_t size; /* from sp to the CFA; 0 if it is not known */
    bool has_pointer;
    /* From sp, the variables whose addresses it takes as it begins. One of them is its anchor. */
    uint16_t variables[8];
};

/* One copy of the collector. Its extent comes from unwind data, once the module is loaded. */
struct python_collector {
    uint64_t message;  /* where it prints its message; 0 if there is no such copy */
    uint64_t jumps[4]; /* where jumps after that lead. If it is in a cold part, one leads back */
};

struct python_build {
    uint8_t minor; /* of version 3 */
    bool is_free_threaded;
    struct python_layout layout;
    uint64_t start, end; /* of the module */
    uint64_t loop;
    struct python_loop_frame loop_frame;
    struct python_collector collectors[3];
    struct python_variable runtime, code_type;
    char name[16]; /* "Python 3.14t" */
};

/* Whether the walk would keep within its copies of objects. Signal-safe. */
bool swvi_python_build_is_valid(const struct python_build *build);

#endif
