#include "jitreg/import/scratch.h"

#include <stdatomic.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/arch.h"

#define COUNT 64

static _Atomic(void *) buffers;
static _Atomic uint64_t taken;

void *swvi_map_once(_Atomic(void *) *memory, size_t size)
{
    if (*memory)
        return *memory;
    long made = swvi_syscall(SYS_mmap, 0, (long)size, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (made >= 0 && !atomic_compare_exchange_strong(memory, &(void *){NULL}, (void *)made))
        swvi_syscall(SYS_munmap, made, (long)size, 0, 0, 0, 0);
    return *memory;
}

void *swvi_scratch_take(void)
{
    char *first = swvi_map_once(&buffers, (size_t)COUNT * SCRATCH_BYTES);
    for (unsigned i = 0; first && i < COUNT; i++) {
        uint64_t bit = (uint64_t)1 << i;
        if (!(atomic_fetch_or(&taken, bit) & bit))
            return first + (size_t)i * SCRATCH_BYTES;
    }
    return NULL;
}

void swvi_scratch_give_back(const void *buffer)
{
    uintptr_t first = (uintptr_t)buffers, index = ((uintptr_t)buffer - first) / SCRATCH_BYTES;
    if (first && index < COUNT)
        taken &= ~((uint64_t)1 << index);
}
