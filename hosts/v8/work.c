/*
 * The tables name only the functions through which such work begins, on the main thread or on a
 * helper, since a claim covers all that its frame has called.
 */
#include "hosts/v8/work.h"

#include <string.h>

#include "base/util.h"
#include "hosts/binary.h"

/* How mangled names go on after V8_NAMESPACE. Their ends differ between releases. */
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

static const char *const plumbing[] = {
    "9Execution",
    "12_GLOBAL__N_118InvokeWithTryCatch",
    "12_GLOBAL__N_119HandleApiCallHelper",
    "12_GLOBAL__N_16Invoke",
    "21Builtin_HandleApiCall",
    "25FunctionCallbackArguments",
    "26Builtin_HandleApiConstruct",
};

static bool is_among(const char *name, const char *const *prefixes, size_t count)
{
    for (const char *const *prefix = prefixes; prefix < prefixes + count; prefix++)
        if ((*prefix)[0] == name[0] && (*prefix)[1] == name[1] &&
            strncmp(*prefix, name, strlen(*prefix)) == 0)
            return true;
    return false;
}

static void add_all(struct swvi_prefixes *set, const char *const *prefixes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        swvi_prefixes_add(set, prefixes[i]);
}

void swvi_v8_add_work_prefixes(struct swvi_prefixes *set)
{
    add_all(set, collector, ARRAY_LENGTH(collector));
    add_all(set, compilers, ARRAY_LENGTH(compilers));
    add_all(set, plumbing, ARRAY_LENGTH(plumbing));
}

enum v8_work swvi_v8_work_of(const char *name)
{
    return is_among(name, collector, ARRAY_LENGTH(collector))   ? V8_COLLECTING
           : is_among(name, compilers, ARRAY_LENGTH(compilers)) ? V8_COMPILING
           : is_among(name, plumbing, ARRAY_LENGTH(plumbing))   ? V8_PASSING_CALLS
                                                                : V8_OTHER_WORK;
}
