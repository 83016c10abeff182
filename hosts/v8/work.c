/*
 * The tables name only the functions through which such work begins, on the main thread or on a
 * helper, since a claim covers all that its frame has called.
 */
#include "hosts/v8/work.h"

#include <stdlib.h>
#include <string.h>

#include "base/util.h"
#include "hosts/binary.h"

#define NAMESPACE "_ZN2v88internal"

/* How mangled names go on after NAMESPACE. Their ends differ between releases. */
static const char *const collector[] = {
    "4Heap14CollectGarbage",
    "4Heap17CollectAllGarbage",
    "4Heap23StartIncrementalMarking",
    "4Heap24PerformGarbageCollection",
    "7Sweeper",
    "12MinorSweeper",
    "15MemoryAllocator8Unmapper",
    "17ConcurrentMarking",
    "17PageEvacuationJob",
    "18ArrayBufferSweeper",
    "18IncrementalMarking4Step",
    "18IncrementalMarking5Start",
    "18IncrementalMarking19AdvanceOnAllocation",
    "18ScavengerCollector",
    "19PointersUpdatingJob",
    "21IncrementalMarkingJob4Task",
    "25YoungGenerationMarkingJob",
    "12_GLOBAL__N_119ParallelClearingJob",
    "12_GLOBAL__N_116ScavengerJobTask",
    "12_GLOBAL__N_115ParallelItemJob",
    "16ScavengerJobTask",
    "19ParallelClearingJob",
};

static const char *const compilers[] = {
    "8Compiler",
    "10RegExpImpl7Compile",
    "11Deoptimizer",
    "21BackgroundCompileTask3Run",
    "23OptimizedCompilationJob",
    "27OptimizingCompileDispatcher11CompileTask",
    "29OptimizingCompileTaskExecutor11CompileTask",
    "4wasm10WasmEngine11SyncCompile",
    "4wasm11CompileLazy",
    "4wasm12_GLOBAL__N_120BackgroundCompileJob",
    "4wasm19WasmCompilationUnit18ExecuteCompilation",
    "6maglev26MaglevConcurrentDispatcher7JobTask3Run",
    "8baseline21BaselineBatchCompiler",
    "8baseline26ConcurrentBaselineCompiler",
};

struct search {
    struct v8_machine *machine;
    uintptr_t bias;
};

static bool is_among(const char *name, const char *const *prefixes, size_t count)
{
    for (const char *const *prefix = prefixes; prefix < prefixes + count; prefix++)
        if ((*prefix)[0] == name[0] && (*prefix)[1] == name[1] && (*prefix)[2] == name[2] &&
            strncmp(*prefix, name, strlen(*prefix)) == 0)
            return true;
    return false;
}

static void add_function(const char *name, uintptr_t start, size_t size, void *user)
{
    const struct search *search = user;
    struct v8_machine *machine = search->machine;
    const char *rest = name + strlen(NAMESPACE);
    uint32_t activity = is_among(rest, collector, ARRAY_LENGTH(collector))   ? SWV_ACTIVITY_GC
                        : is_among(rest, compilers, ARRAY_LENGTH(compilers)) ? SWV_ACTIVITY_COMPILER
                                                                             : SWV_ACTIVITY_NATIVE;
    if (activity != SWV_ACTIVITY_NATIVE && machine->work_range_count < V8_MAX_WORK_RANGES)
        machine->work_ranges[machine->work_range_count++] = (struct v8_work_range){
            (uint32_t)(start - search->bias), (uint32_t)(start - search->bias + size), activity};
}

static int by_start(const void *a, const void *b)
{
    const struct v8_work_range *first = a, *second = b;
    return (first->start > second->start) - (first->start < second->start);
}

void swvi_v8_learn_work(const struct swvi_binary *binary, struct v8_machine *machine)
{
    swvi_binary_each_function(binary, NAMESPACE, add_function,
                              &(struct search){machine, binary->module.bias});
    qsort(machine->work_ranges, machine->work_range_count, sizeof *machine->work_ranges, by_start);
}
