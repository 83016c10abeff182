/* When a script ends, Node.js frees its environment and its isolate, and with them every buffer. */
#include "base/util.h"
#include "hosts/heap.h"

/* Newer versions do not export Isolate::Deinit, so its callers stand in for it. */
void swvi_v8_learn_heap(const struct swvi_binary *binary, struct swvi_heap_facts *facts)
{
    static const char *const names[] = {
        "_ZN2v88internal7Isolate6DeinitEv", "_ZN4node15FreeEnvironmentEPNS_11EnvironmentE",
        "_ZN4node16NodeMainInstanceD1Ev",
        "_ZN4node20MultiIsolatePlatform14DisposeIsolateEPN2v87IsolateE"};
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++)
        swvi_heap_add_closer(facts, binary, (uintptr_t)swvi_binary_find_exported(binary, names[i]));
}
