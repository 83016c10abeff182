/* Protection keys, as in base/x86_64/keys.h. No VM that we read uses this processor's. */
#ifndef SWV_BASE_AARCH64_KEYS_H
#define SWV_BASE_AARCH64_KEYS_H

#include <stdint.h>

static inline uint32_t swvi_open_keys(void)
{
    return 0;
}

static inline void swvi_restore_keys(uint32_t rights)
{
    (void)rights;
}

#endif
