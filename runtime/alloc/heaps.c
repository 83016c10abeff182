/* Asks the hosts of the adopted VMs about their heaps. */
#include "hosts/calibration.h"
#include "runtime/alloc/parts.h"
#include "runtime/signals/hooks.h"

/* Where the VMs begin whose scripts a capture has shown, by their position among the adopted. */
static _Atomic uintptr_t met[SWV_MAX_VMS + 1];

static bool holds(const struct swvi_heap *heap, uintptr_t address)
{
    return address >= heap->start && address < heap->end;
}

static void hook(const struct swvi_heap *heap, struct swvi_alloc_status *status)
{
    const struct swvi_heap_watcher *watcher = swvi_watcher_of(heap);
    if (!watcher || (watcher->hook && !watcher->hook(heap)))
        status->uncounted_hosts |= (uint64_t)1 << heap->host;
}

static void hook_imports(const struct swvi_heap *heap)
{
    const struct swvi_heap_watcher *watcher = swvi_watcher_of(heap);
    for (const struct swvi_import *each = watcher ? watcher->imports : NULL; each && each->name;
         each++)
        swvi_hooks_rebind_one(heap->start,
                              &(struct swvi_hook){each->name, each->hook, each->function}, 1);
}

void swvi_heaps_hook(struct swvi_alloc_status *status)
{
    const struct swvi_heap *heap;
    for (size_t position = 0; (heap = swvi_next_heap(&position));) {
        hook(heap, status);
        hook_imports(heap);
    }
}

void swvi_alloc_note_load(const struct swvi_binary *binary)
{
    int host = swvi_interval ? swvi_recognise(binary, NULL) : -1;
    if (host >= 0)
        hook_imports(&(struct swvi_heap){.host = (uint32_t)host, .start = binary->module.start});
}

static bool runs_script(const struct swvi_heap *heap, const swv_stack *stack)
{
    bool has_script = false, is_in_vm = false;
    for (const swv_frame *frame = NULL; (frame = swv_stack_next(stack, frame));) {
        has_script |= frame->kind != SWV_KIND_NATIVE;
        is_in_vm |= holds(heap, frame->pc);
    }
    return has_script && is_in_vm;
}

void swvi_heaps_meet(struct swvi_alloc_status *status, const swv_stack *stack)
{
    const struct swvi_heap *heap;
    for (size_t position = 0; (heap = swvi_next_heap(&position));)
        if (met[position] != heap->start && runs_script(heap, stack) &&
            atomic_exchange(&met[position], heap->start) != heap->start)
            hook(heap, status);
}

/* Other hooks may take a lock of the VM's, which a function that the script has called may hold. */
void swvi_alloc_meet_vms(struct swvi_ring *ring, const swv_stack *stack)
{
    const struct swvi_heap *heap;
    for (size_t position = 0; (heap = swvi_next_heap(&position));)
        if (swvi_watcher_of(heap) && swvi_watcher_of(heap)->hooks_anywhere &&
            atomic_exchange(&met[position], heap->start) != heap->start)
            hook(heap, &ring->allocations);
    const swv_frame *innermost = swv_stack_next(stack, NULL);
    if (innermost && innermost->kind != SWV_KIND_NATIVE)
        swvi_heaps_meet(&ring->allocations, stack);
}

bool swvi_heaps_free_late(void)
{
    const struct swvi_heap *heap;
    for (size_t position = 0; (heap = swvi_next_heap(&position));)
        if (swvi_watcher_of(heap) && swvi_watcher_of(heap)->frees_late)
            return true;
    return false;
}

bool swvi_heaps_have_closers(void)
{
    const struct swvi_heap *heap;
    for (size_t position = 0; (heap = swvi_next_heap(&position));)
        if (heap->facts.closers[0].length)
            return true;
    return false;
}

static bool has_closer(const struct swvi_heap *heap, const swv_stack *stack)
{
    const struct swvi_closer *closers = heap->facts.closers;
    for (const swv_frame *frame = NULL; stack && (frame = swv_stack_next(stack, frame));)
        for (size_t i = 0; i < ARRAY_LENGTH(heap->facts.closers); i++)
            if (frame->pc - 1 - heap->bias - closers[i].start < closers[i].length)
                return true;
    return false;
}

bool swvi_heaps_are_closing(const swv_stack *stack)
{
    const struct swvi_heap *heap;
    for (size_t position = 0; (heap = swvi_next_heap(&position));) {
        const struct swvi_heap_watcher *watcher = swvi_watcher_of(heap);
        if (watcher && watcher->is_closing ? watcher->is_closing(heap) : has_closer(heap, stack))
            return true;
    }
    return false;
}

bool swvi_heaps_own_call(uintptr_t pc)
{
    const struct swvi_heap *heap;
    for (size_t position = 0; (heap = swvi_next_heap(&position));)
        if (holds(heap, pc) && swvi_watcher_of(heap) && swvi_watcher_of(heap)->uses_realloc)
            return true;
    return false;
}
