/*
 * Protection keys. The kernel starts a signal handler with no access to memory under any key but 0,
 * whatever the interrupted thread could read. V8 keeps WebAssembly's code under such a key.
 * Signal-safe.
 */
#ifndef SWV_BASE_X86_64_KEYS_H
#define SWV_BASE_X86_64_KEYS_H

#include <cpuid.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* Each key has two bits of rights. The lower denies all access, and the upper denies writes. */
#define KEYS_DENY_ACCESS 0x55555555U

static inline bool swvi_has_keys(void)
{
    static _Atomic int known; /* 1 if it has, and -1 if not: cpuid is slow in a virtual machine */
    int answer = atomic_load_explicit(&known, memory_order_relaxed);
    if (!answer) {
        unsigned a, b, c, d;
        answer = __get_cpuid_count(7, 0, &a, &b, &c, &d) && c & bit_OSPKE ? 1 : -1;
        atomic_store_explicit(&known, answer, memory_order_relaxed);
    }
    return answer > 0;
}

/* Takes what swvi_open_keys returned; 0 means that nothing was changed. */
static inline void swvi_restore_keys(uint32_t rights)
{
    if (rights)
        __asm__ volatile("wrpkru" : : "a"(rights), "c"(0), "d"(0) : "memory");
}

/* Lets this thread read under every key, but write under no more than before. */
static inline uint32_t swvi_open_keys(void)
{
    uint32_t rights = 0;
    if (swvi_has_keys())
        __asm__ volatile("rdpkru" : "=a"(rights) : "c"(0) : "rdx");
    uint32_t denied = rights & KEYS_DENY_ACCESS;
    swvi_restore_keys(denied ? (rights ^ denied) | denied << 1 : 0);
    return denied ? rights : 0;
}

#endif
