/* toy FILE X: prints what the file's function `main` makes of the number X. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <stackweave/capture.h>

#include "toy.h"

/* sum:f is f(0) + f(1) + ... + f(x - 1). */
static int64_t sum(toy_callback *callback, int64_t x)
{
    uint64_t total = 0;
    for (int64_t i = 0; i < x; i++)
        total += (uint64_t)callback(i);
    return (int64_t)total;
}

/* trace:f is f(x), after printing the woven stack. */
static int64_t trace(toy_callback *callback, int64_t x)
{
    static char buffer[SWV_CAPTURE_BYTES(128)];
    const swv_stack *stack;
    if (swv_capture(NULL, NULL, buffer, sizeof buffer, &stack) >= 0)
        swv_stack_print(stack, STDERR_FILENO);
    return callback(x);
}

static struct toy *load_file(const char *path)
{
    static const struct toy_native natives[] = {{"sum", sum}, {"trace", trace}, {NULL, NULL}};
    static char text[1 << 16];
    FILE *file = fopen(path, "r");
    if (!file) {
        perror(path);
        return NULL;
    }
    size_t length = fread(text, 1, sizeof text - 1, file);
    bool whole = feof(file) && strlen(text) == length;
    fclose(file);
    if (!whole)
        fprintf(stderr, "%s: not a text file under 64 KiB\n", path);
    return whole ? toy_load(path, text, natives) : NULL;
}

int main(int argc, char **argv)
{
    char *end = NULL;
    int64_t x = argc == 3 ? strtoll(argv[2], &end, 10) : 0;
    if (!end || *end) {
        fputs("usage: toy FILE X\n", stderr);
        return 2;
    }
    int error = toy_weave_interpreter();
    if (error)
        fprintf(stderr, "cannot register the interpreter: %s\n", strerror(-error));
    struct toy *toy = load_file(argv[1]);
    if (!toy)
        return 1;
    toy->hot = 100;
    toy->lifetime = 1000;
    struct toy_function *function = toy_find(toy, "main");
    if (function)
        printf("%" PRId64 "\n", toy_call(function, x));
    else
        fprintf(stderr, "%s: no function is called main\n", argv[1]);
    toy_close(toy);
    return !function;
}
