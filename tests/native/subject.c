/* Code of every shape that a compiler and the C library make, to be run one step at a time. */
#include <alloca.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define KEPT __attribute__((noinline))

void subject_ordinary(void *unused);
void subject_longjmp(void *unused);
void subject_fibers(void *fiber_stack);
int subject_through_plt(int value);

static volatile int sink;

static KEPT int leaf(int value)
{
    return value * 3 + sink;
}

KEPT int subject_through_plt(int value)
{
    return leaf(value) + 1;
}

static KEPT int tail_caller(int value)
{
    return subject_through_plt(value + sink);
}

static KEPT int many_registers(int a, int b, int c, int d, int e, int f, int g, int h)
{
    int sum = leaf(a) * b + leaf(c) * d;
    if (sum == sink)
        return 0;
    return sum + leaf(e) * f + leaf(g) * h + a + c + e + g;
}

static KEPT int with_alloca(size_t size)
{
    char *bytes = alloca(size);
    memset(bytes, sink, size);
    return tail_caller(bytes[size / 2]) + bytes[0];
}

static KEPT int realigned(size_t size, long a, long b, long c, long d, long e, long on_stack)
{
    _Alignas(128) volatile char aligned[128];
    volatile char *bytes = alloca(size);
    aligned[sink] = bytes[sink] = (char)(a + b + c + d + e + on_stack);
    return with_alloca(size) + aligned[sink] + bytes[sink];
}

static KEPT int huge_frame(void)
{
    volatile char bytes[70000];
    bytes[sink] = 1;
    return leaf(bytes[sink]) + bytes[sink];
}

static int compare(const void *a, const void *b)
{
    return leaf(*(const int *)a) - leaf(*(const int *)b);
}

static KEPT void use_libc(void)
{
    int values[] = {5, 2, 7, 1, 9, 3};
    struct timespec now;
    qsort(values, sizeof values / sizeof *values, sizeof *values, compare);
    char *text = malloc(300);
    snprintf(text, 300, "%d %s %g", values[0], "text", 1.5 + sink);
    memmove(text + 1, text, strlen(text) + 1);
    sink = (int)strtol(text + 1, NULL, 10) - 1;
    free(text);
    clock_gettime(CLOCK_MONOTONIC, &now);
    sink = getppid() < 0;
}

void subject_ordinary(void *unused)
{
    (void)unused;
    /* A caller that needs its frame pointer shows whether callees give it back exactly. */
    volatile char *bytes = alloca((size_t)sink + 16);
    int (*volatile indirect)(size_t, long, long, long, long, long, long) = realigned;
    bytes[0] = (char)many_registers(sink, 2, sink + 3, 4, 5, sink + 6, 7, 8);
    bytes[1] = (char)indirect((size_t)sink + 100, 1, 2, 3, 4, 5, 6);
    bytes[2] = (char)huge_frame();
    use_libc();
    sink = bytes[0] * 0;
}

static jmp_buf landing;

static KEPT __attribute__((noreturn)) void leave(void)
{
    longjmp(landing, 1);
}

/* Its return address is the first byte after it. */
static KEPT void ends_in_a_call(void)
{
    sink = leaf(0);
    leave();
}

void subject_longjmp(void *unused)
{
    (void)unused;
    if (!setjmp(landing))
        ends_in_a_call();
    sink = 0;
}

static ucontext_t outer, fiber;

static void fiber_main(void)
{
    sink = with_alloca(32) * 0;
    swapcontext(&fiber, &outer);
    sink = leaf(0) * 0;
}

void subject_fibers(void *fiber_stack)
{
    getcontext(&fiber);
    fiber.uc_stack = *(stack_t *)fiber_stack;
    fiber.uc_link = &outer;
    makecontext(&fiber, fiber_main, 0);
    swapcontext(&outer, &fiber);
    swapcontext(&outer, &fiber);
    sink = 0;
}
