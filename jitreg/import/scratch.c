#include "jitreg/import/scratch.h"

#include <stdatomic.h>
#include <stdint.h>

#include "base/sparse.h"

#define COUNT 64

static _Atomic(char *) buffers;
static _Atomic uint64_t taken;

bool swvi_scratch_prepare(void)
{
    if (!buffers)
        buffers = swvi_map_sparse((size_t)COUNT * SCRATCH_BYTES, 0);
    return buffers;
}

void *swvi_scratch_take(void)
{
    for (unsigned i = 0; buffers && i < COUNT; i++) {
        uint64_t bit = (uint64_t)1 << i;
        if (!(atomic_fetch_or(&taken, bit) & bit))
            return buffers + (size_t)i * SCRATCH_BYTES;
    }
    return NULL;
}

void swvi_scratch_give_back(const void *buffer)
{
    uintptr_t index = ((uintptr_t)buffer - (uintptr_t)buffers) / SCRATCH_BYTES;
    if (buffers && index < COUNT)
        taken &= ~((uint64_t)1 << index);
}
