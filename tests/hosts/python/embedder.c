/*
 * embedder LIBRARY ARGUMENT...: a program that loads Python after it has started, and then acts as
 * the python command. With "again" for its first argument, it starts and ends the interpreter once
 * for each source text that follows.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

static int run_each(void *library, char **sources)
{
    void (*begin)(void) = (void (*)(void))dlsym(library, "Py_Initialize");
    int (*run)(const char *) = (int (*)(const char *))dlsym(library, "PyRun_SimpleString");
    int (*end)(void) = (int (*)(void))dlsym(library, "Py_FinalizeEx");
    for (; *sources; sources++) {
        begin();
        if (run(*sources) || end())
            return 1;
    }
    return 0;
}

int main(int count, char **arguments)
{
    void *library = count > 2 ? dlopen(arguments[1], RTLD_NOW | RTLD_GLOBAL) : NULL;
    if (!library) {
        fprintf(stderr, "%s\n", count > 2 ? dlerror() : "too few arguments");
        return 2;
    }
    if (strcmp(arguments[2], "again") == 0)
        return run_each(library, arguments + 3);
    arguments[1] = arguments[0];
    return ((int (*)(int, char **))dlsym(library, "Py_BytesMain"))(count - 1, arguments + 1);
}
