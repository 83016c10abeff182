/* The tables through which public calls reach the copy that owns the registry. */
#ifndef SWV_WEAVE_OWNER_H
#define SWV_WEAVE_OWNER_H

#include "weave/calls.h"
#include "weave/sample.h"

/* NOLINTNEXTLINE(bugprone-macro-parentheses): the arguments are parts of a declaration */
#define SWVI_TABLE_FIELD(result, name, parameters, ...) result(*name) parameters;

struct swvi_registry_table {
    size_t size;
    SWVI_REGISTRY_CALLS(SWVI_TABLE_FIELD)
};

struct swvi_native_table {
    size_t size;
    __typeof__(swvi_backtrace) *backtrace;
    __typeof__(swvi_unwind) *unwind;
    SWVI_NATIVE_CALLS(SWVI_TABLE_FIELD)
};

struct swvi_weave_table {
    size_t size;
    __typeof__(swvi_capture) *capture;
    SWVI_WEAVE_CALLS(SWVI_TABLE_FIELD)
};

struct swvi_tables {
    size_t size;
    const struct swvi_registry_table *registry;
    const struct swvi_native_table *native;
    const struct swvi_weave_table *weave;
    __typeof__(swvi_capture_sample) *capture_sample;   /* NULL if the owner is of release 1.0 */
    __typeof__(swvi_capture_sleeper) *capture_sleeper; /* likewise */
};

/*
 * The tables to call, each of this version's full length. They are our own until this copy's
 * constructor has run, so that no call has to wait for the constructor.
 */
extern struct swvi_tables swvi_owner;

/* Whether this copy makes the captures, so that they are laid out as its own headers say. */
extern bool swvi_is_owner __attribute__((visibility("hidden")));

#endif
