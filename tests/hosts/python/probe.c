/*
 * Functions that hand captured stacks to the tests' scripts, as text. This declares the little of
 * Python's API that it uses, so that one build loads into every interpreter: see harness.py.
 */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <stackweave/faults.h>
#include <stackweave/stackweave.h>

#include "tests/hosts/lua/puc/opaque.h"
#include "tests/support/step.h"
#include "tests/support/test.h"

typedef struct object object;
typedef struct thread_state thread_state;

struct method {
    const char *name;
    object *(*function)(object *module, object *argument);
    int flags;
    const char *doc;
};

#define METH_O 8

int PyGILState_Ensure(void);
void PyGILState_Release(int state);
long PyLong_AsLong(object *number);
object *PyLong_FromLong(long number);
object *PyBytes_FromStringAndSize(const char *bytes, ssize_t size);
char *PyBytes_AsString(object *bytes);
object *PyImport_AddModule(const char *name);
int PyModule_AddFunctions(object *module, const struct method *methods);
int PyModule_AddStringConstant(object *module, const char *name, const char *value);
object *PyObject_CallNoArgs(object *function);
int PyRun_SimpleStringFlags(const char *source, void *flags);
thread_state *PyEval_SaveThread(void);
void PyEval_RestoreThread(thread_state *state);
void *PyInterpreterState_Get(void);
thread_state *PyThreadState_Get(void);
thread_state *PyThreadState_New(void *interpreter);
thread_state *PyThreadState_Swap(thread_state *state);
void PyThreadState_Clear(thread_state *state);
void PyThreadState_Delete(thread_state *state);
thread_state *Py_NewInterpreter(void);
void Py_EndInterpreter(thread_state *state);

int probe_install(void);

#define MOST_FRAMES 4096
#define PAINT 0xa5

static char buffer[SWV_CAPTURE_BYTES(MOST_FRAMES)], other_buffer[SWV_CAPTURE_BYTES(256)];
static char log_text[32 << 20];
static size_t log_size;
static volatile int calls;

/* call(f) */
static REAL_FRAME object *call(object *module, object *function)
{
    (void)module;
    object *result = PyObject_CallNoArgs(function);
    calls++;
    return result;
}

__attribute__((format(printf, 1, 2))) static void add_to_log(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    log_size +=
        (size_t)vsnprintf(log_text + log_size, sizeof log_text - log_size, format, arguments);
    va_end(arguments);
    if (log_size >= sizeof log_text)
        abort();
}

static object *take_log(void)
{
    ssize_t size = (ssize_t)log_size;
    log_size = 0;
    return PyBytes_FromStringAndSize(log_text, size);
}

/* Of native frames, the scripts see only the interpreter's loops, as "|", and `call`. */
static const char *shown_name(const swv_frame *frame)
{
    if (frame->kind != SWV_KIND_NATIVE && frame->source)
        return frame->name;
    if (frame->flags & SWV_FRAME_VM_INTERNAL && frame->module)
        return "|";
    return frame->function_start == (uintptr_t)call ? "[call]" : NULL;
}

/* A line for the stack, and then one for each frame. */
static void log_stack(const swv_stack *stack)
{
    add_to_log("stack\t%d\t%u\n", stack->end, stack->flags);
    for (const swv_frame *frame = NULL; (frame = swv_stack_next(stack, frame));)
        if (shown_name(frame))
            add_to_log("frame\t%u\t%d\t%d\t%lu\t%s\t%s\n", frame->flags, frame->first_line,
                       frame->line, frame->definition, shown_name(frame),
                       frame->source ? frame->source : "");
}

static const swv_stack *capture(const void *context, uint32_t flags, char *to, size_t size)
{
    const swv_stack *stack;
    swv_capture_options options = {.size = sizeof options, .flags = flags};
    if (swv_capture(context, &options, to, size, &stack) < 0)
        abort();
    return stack;
}

/* stack(frames): the stack, in a buffer for about so many frames; 0 for the largest. */
static object *stack(object *module, object *frames)
{
    (void)module;
    long count = PyLong_AsLong(frames);
    log_stack(capture(NULL, 0, buffer, count ? SWV_CAPTURE_BYTES(count) : sizeof buffer));
    return take_log();
}

/* stack_without_gil(None) */
static object *stack_without_gil(object *module, object *unused)
{
    (void)module, (void)unused;
    thread_state *state = PyEval_SaveThread();
    const swv_stack *captured = capture(NULL, 0, buffer, sizeof buffer);
    PyEval_RestoreThread(state);
    log_stack(captured);
    return take_log();
}

static __attribute__((no_sanitize("address"))) void swap_word(volatile uintptr_t *address,
                                                              uintptr_t word, uintptr_t *old)
{
    *old = *address;
    *address = word;
}

/* stack_with(struct.pack("PP", address, word)): the stack while that word stands at that address.
 */
static object *stack_with(object *module, object *bytes)
{
    (void)module;
    struct {
        uintptr_t *address, word;
    } damage;
    memcpy(&damage, PyBytes_AsString(bytes), sizeof damage);
    uintptr_t saved;
    swap_word(damage.address, damage.word, &saved);
    const swv_stack *captured = capture(NULL, 0, buffer, sizeof other_buffer);
    swap_word(damage.address, saved, &saved);
    log_stack(captured);
    return take_log();
}

/* recover_faults(None): from now on captures read by plain loads, as they do under `record`. */
static object *recover_faults(object *module, object *unused)
{
    (void)module, (void)unused;
    return PyLong_FromLong(swv_fault_recovery_install());
}

static uintptr_t painted;

static REAL_FRAME __attribute__((no_sanitize("address"))) void paint_stack(size_t size)
{
    volatile uint8_t *area = __builtin_alloca(size);
    for (size_t i = 0; i < size; i++)
        area[i] = PAINT;
    painted = (uintptr_t)area;
}

/* stack_use(None): the bytes of stack that a capture takes when it describes every frame anew. */
static REAL_FRAME __attribute__((no_sanitize("address"))) object *stack_use(object *module,
                                                                            object *unused)
{
    (void)module, (void)unused;
    const swv_stack *captured;
    paint_stack(32768);
    swv_capture(NULL, NULL, buffer, sizeof buffer, &captured);
    uintptr_t lowest = painted;
    while (*(volatile uint8_t *)lowest == PAINT)
        lowest++;
    return PyLong_FromLong((long)((uintptr_t)__builtin_frame_address(0) - lowest));
}

struct job {
    object *function, *result;
    thread_state *state;
};

static void run_job(void *user)
{
    struct job *job = user;
    job->result = PyObject_CallNoArgs(job->function);
}

/* opaque(f): calls f from code that no unwinder can pass. */
static object *opaque(object *module, object *function)
{
    (void)module;
    struct job job = {.function = function};
    call_opaquely(run_job, &job);
    return job.result;
}

static uint64_t digest_shown(const swv_stack *captured)
{
    uint64_t hash = swvi_hash(captured->end, (uint64_t)captured->flags << 8);
    for (const swv_frame *frame = NULL; (frame = swv_stack_next(captured, frame));) {
        const char *name = shown_name(frame);
        if (!name)
            continue;
        hash = swvi_hash(hash, frame->flags & SWV_FRAME_APPROXIMATE);
        hash = swvi_hash_bytes(swvi_hash(swvi_hash(hash, frame->definition), frame->line), name,
                               strlen(name));
    }
    return hash;
}

struct steps {
    struct job job;
    uint64_t last;
    unsigned long repeats;
};

static void end_repeats(struct steps *steps)
{
    if (steps->repeats)
        add_to_log("count\t%lu\n", steps->repeats);
    steps->repeats = 0;
}

/* A stack that differs from the last is also captured without the caches, and must be the same. */
static void log_step(ucontext_t *context, void *user)
{
    struct steps *steps = user;
    const swv_stack *captured = capture(context, 0, buffer, sizeof other_buffer);
    uint64_t digest = digest_shown(captured);
    if (digest != steps->last) {
        end_repeats(steps);
        log_stack(captured);
        if (digest_shown(capture(context, SWV_CAPTURE_UNCACHED, other_buffer,
                                 sizeof other_buffer)) != digest)
            add_to_log("stale\n");
    }
    steps->last = digest;
    steps->repeats++;
}

/* step(f): the stacks at each of f's instructions, in order, with a count for repeated ones. */
static object *step(object *module, object *function)
{
    (void)module;
    struct steps steps = {.job.function = function};
    single_step(run_job, log_step, &steps);
    end_repeats(&steps);
    return steps.job.result ? take_log() : NULL;
}

static void *run_in_own_state(void *job)
{
    int state = PyGILState_Ensure();
    run_job(job);
    PyGILState_Release(state);
    return NULL;
}

static void *run_in_borrowed_state(void *user)
{
    struct job *job = user;
    PyEval_RestoreThread(job->state);
    run_job(job);
    PyEval_SaveThread();
    return NULL;
}

static void run_thread(void *(*body)(void *user), struct job *job)
{
    pthread_t thread;
    thread_state *state = PyEval_SaveThread();
    if (pthread_create(&thread, NULL, body, job) || pthread_join(thread, NULL))
        abort();
    PyEval_RestoreThread(state);
}

/* in_native_thread(f) */
static object *in_native_thread(object *module, object *function)
{
    (void)module;
    struct job job = {.function = function};
    run_thread(run_in_own_state, &job);
    return job.result;
}

/* in_borrowed_state(f): the same with a state that this thread has made. */
static object *in_borrowed_state(object *module, object *function)
{
    (void)module;
    struct job job = {.function = function, .state = PyThreadState_New(PyInterpreterState_Get())};
    run_thread(run_in_borrowed_state, &job);
    PyThreadState_Clear(job.state);
    PyThreadState_Delete(job.state);
    return job.result;
}

/* in_subinterpreter(source): 0 if the source ran there without an exception. */
static object *in_subinterpreter(object *module, object *source)
{
    (void)module;
    const char *text = PyBytes_AsString(source);
    thread_state *outer = PyThreadState_Swap(NULL), *inner = Py_NewInterpreter();
    if (!inner)
        abort();
    long result = probe_install() || PyRun_SimpleStringFlags(text, NULL);
    Py_EndInterpreter(inner);
    PyThreadState_Swap(outer);
    return PyLong_FromLong(result);
}

#define METHOD(name)              \
    {                             \
#name, name, METH_O, NULL \
    }

/* Gives the current interpreter the module "probe". Returns 0 or -1. */
__attribute__((visibility("default"))) int probe_install(void)
{
    static const struct method methods[] = {METHOD(call),
                                            METHOD(opaque),
                                            METHOD(stack),
                                            METHOD(stack_without_gil),
                                            METHOD(stack_with),
                                            METHOD(recover_faults),
                                            METHOD(stack_use),
                                            METHOD(step),
                                            METHOD(in_native_thread),
                                            METHOD(in_borrowed_state),
                                            METHOD(in_subinterpreter),
                                            {0}};
    swv_host_status status = {.size = sizeof status};
    if (swv_hosts_attach(&status) < 0) {
        fprintf(stderr, "%s\n", status.reason);
        return -1;
    }
    object *module = PyImport_AddModule("probe");
    return PyModule_AddFunctions(module, methods) ||
                   PyModule_AddStringConstant(module, "vm", status.name)
               ? -1
               : 0;
}
