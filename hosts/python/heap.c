#include "hosts/python/heap.h"

static uint64_t find(const struct swvi_binary *binary, const char *name)
{
    const void *function = swvi_binary_find(binary, name);
    return function ? (uintptr_t)function - binary->module.bias : 0;
}

void swvi_python_learn_heap(const struct swvi_binary *binary, struct swvi_heap_facts *facts)
{
    uint64_t since_3_13 = find(binary, "Py_IsFinalizing");
    facts->words[HEAP_GET_ALLOCATOR] = find(binary, "PyMem_GetAllocator");
    facts->words[HEAP_SET_ALLOCATOR] = find(binary, "PyMem_SetAllocator");
    facts->words[HEAP_IS_FINALIZING] = since_3_13 ? since_3_13 : find(binary, "_Py_IsFinalizing");
    facts->words[HEAP_MAIN_INTERPRETER] = find(binary, "PyInterpreterState_Main");
}
