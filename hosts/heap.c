#include "hosts/heap.h"

#include <stackweave/unwind.h>

#include "base/util.h"

void swvi_heap_add_closer(struct swvi_heap_facts *facts, const struct swvi_binary *binary,
                          uintptr_t address)
{
    uintptr_t start;
    size_t length;
    if (!address || swv_function_range(address, &start, &length) < 0)
        return;
    start -= binary->module.bias;
    for (size_t i = 0; i < ARRAY_LENGTH(facts->closers); i++) {
        struct swvi_closer *closer = &facts->closers[i];
        if (!closer->length || closer->start == start) {
            *closer = (struct swvi_closer){(uint32_t)start, (uint32_t)length};
            return;
        }
    }
}
