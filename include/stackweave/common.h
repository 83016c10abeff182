/*
 * What all headers share: the version, linkage macros and register names.
 *
 * Conventions of every header:
 * - An error is a negative errno value, and leaves *out alone. No function aborts, exits or prints
 *   unasked.
 * - A struct that the caller fills begins with `size`: zero the struct, then set it to sizeof.
 *   Zero means default. Nonzero bytes past the fields that this library knows give -E2BIG, and
 *   an unknown flag or a nonzero `reserved` gives -EOPNOTSUPP.
 * - What an argument points to is needed only during the call, but for a callback's `user`: that
 *   must last as long as the callback can be called. _destroy and _unregister ignore a NULL handle.
 * - Later versions may add errors, flags and enum values, and raise an SWV_MAX_ limit.
 * - Every function may be called from any thread unless its contract says otherwise.
 * - "Signal-safe" means: callable from a handler that interrupted any instruction, with no
 *   earlier call. It takes no lock, does not allocate and keeps errno. Other functions must not
 *   be called from a handler.
 */
#ifndef STACKWEAVE_COMMON_H
#define STACKWEAVE_COMMON_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SWV_VERSION_MAJOR 1
#define SWV_VERSION_MINOR 1
#define SWV_VERSION_PATCH 0

/* noplt: a first call from a handler must not go through the lazy binder. */
#if defined(__GNUC__) && !defined(__clang__)
#define SWV_API __attribute__((visibility("default"), noplt))
#else
#define SWV_API __attribute__((visibility("default")))
#endif

#ifdef __cplusplus
#define SWV_BEGIN_DECLS extern "C" {
#define SWV_END_DECLS }
#else
#define SWV_BEGIN_DECLS
#define SWV_END_DECLS
#endif

/* A general register by its DWARF number. On aarch64, xN is SWV_REG_DWARF(N). */
#define SWV_REG_DWARF(number) (16 + (number))

enum swv_reg {
    SWV_REG_NONE = 0,
    SWV_REG_SP = 1, /* rsp; sp */
    SWV_REG_FP = 2, /* rbp; x29 */
    SWV_REG_RA = 3, /* the return address; on aarch64, x30 */

    /* x86-64 only. */
    SWV_REG_RAX = SWV_REG_DWARF(0),
    SWV_REG_RDX,
    SWV_REG_RCX,
    SWV_REG_RBX,
    SWV_REG_RSI,
    SWV_REG_RDI,
    SWV_REG_RBP,
    SWV_REG_RSP,
    SWV_REG_R8,
    SWV_REG_R9,
    SWV_REG_R10,
    SWV_REG_R11,
    SWV_REG_R12,
    SWV_REG_R13,
    SWV_REG_R14,
    SWV_REG_R15
};

SWV_BEGIN_DECLS

/* Of the library that is running, as "1.1.0"; static storage. Signal-safe. */
SWV_API const char *swv_version(void);

SWV_END_DECLS

#endif
