/* Small helpers that every folder uses. All are signal-safe. */
#ifndef SWV_BASE_UTIL_H
#define SWV_BASE_UTIL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ARRAY_LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define NOINLINE __attribute__((noinline))

/*
 * Initial-exec is the only thread-local model that never allocates. All libraries loaded by dlopen
 * share about 1 KiB of such storage, and each copy of the core takes its own part, so keep these
 * variables to a few words.
 */
#define SIGNAL_SAFE_TLS __thread __attribute__((tls_model("initial-exec")))

/*
 * Copies a caller's size-prefixed struct into ours, zeroing what the caller's lacks; all of it if
 * theirs is NULL. Returns 0, -EINVAL (no size) or -E2BIG (nonzero bytes that we do not know).
 */
int swvi_copy_sized(void *ours, size_t our_size, const void *theirs);

/* Whether all of the bytes are zero, as the reserved fields of a caller's struct must be. */
bool swvi_is_zero(const void *bytes, size_t size);

/* Folds a value or some bytes into a well-mixed 64-bit hash. */
static inline uint64_t swvi_hash(uint64_t hash, uint64_t value)
{
    unsigned __int128 product =
        (unsigned __int128)(hash ^ value ^ 0x2545f4914f6cdd1dU) * 0x9e3779b97f4a7c15U;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

uint64_t swvi_hash_bytes(uint64_t hash, const void *bytes, size_t length);

#endif
