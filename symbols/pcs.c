/* Naming plain return addresses. */
#include <errno.h>
#include <stdlib.h>

#include <stackweave/symbols.h>

int swv_resolve_pcs(swv_resolver *resolver, void *const *pcs, int count, swv_source_frame *frames,
                    int max)
{
    if (count < 0)
        return -EINVAL;
    const swv_stack *stack = NULL;
    void *buffer = NULL;
    int result = -ENOBUFS;
    /* Long paths and inlined calls of registered code may need more than the usual room. */
    for (size_t size = SWV_CAPTURE_BYTES(count); result == -ENOBUFS; size *= 2) {
        free(buffer);
        buffer = malloc(size);
        result = buffer ? swv_stack_from_pcs(pcs, count, buffer, size, &stack) : -ENOMEM;
    }
    if (result >= 0)
        result = swv_resolve(resolver, stack, frames, max);
    free(buffer);
    return result == -EOVERFLOW ? -ENOMEM : result;
}
