/*
 * bench_derive SUBJECT SEED STEPS: single-steps one subject, and prints its tally. `shadow` runs it
 * with copies of the libraries that have no unwind data. A SUBJECT with a slash is a build of
 * shapes.c.
 */
#include <dlfcn.h>
#include <fnmatch.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/util.h"
#include "tests/native/derive/patterns.h"
#include "tests/native/derive/tally.h"

static void *library;
static char text[2048], packed[4096];

static void run_libc(void *seed)
{
    for (uint64_t round = 0; round < 100; round++) {
        time_t number = (time_t)(swvi_hash((uintptr_t)seed, round) >> 34);
        char *line, date[64];
        struct tm parts;
        regex_t pattern;
        strftime(date, sizeof date, "%a %b %F %T", gmtime_r(&number, &parts));
        if (asprintf(&line, "%g %s %#lx", (double)number / 7, date, number) < 0 ||
            regcomp(&pattern, round % 2 ? "([0-9]+)\\.[a-e5-9]|J.n" : "^(.)x*\\1", REG_EXTENDED))
            abort();
        packed[0] = (char)(regexec(&pattern, line, 0, NULL, 0) + fnmatch("*[A-M]?*", line, 0) +
                           (strtod(line, NULL) > 1) + !strptime(date, "%a %b %F", &parts));
        regfree(&pattern);
        free(line);
    }
}

static void run_lua(void *state)
{
    static const char script[] =
        "for i = 1, 200 do local t = {} for w in ('b a c%d'):format(i):gmatch('%w+') do t[#t+1] = "
        "w end "
        "table.sort(t, function(a, b) return a > b end) pcall(error, t) pcall(load('return 1 + "
        "{}')) "
        "local f = coroutine.wrap(function(x) coroutine.yield(x .. i) end) f(table.concat(t)) "
        "string.gsub(t[1], '.', string.upper) collectgarbage('step') end";
    int (*load)(void *, const char *) = dlsym(library, "luaL_loadstring");
    int (*call)(void *, int, int, int, intptr_t, void *) = dlsym(library, "lua_pcallk");
    if (load(state, script) || call(state, 0, 0, 0, 0, NULL))
        abort();
}

static void run_zstd(void *unused)
{
    size_t (*pack)(void *, size_t, const void *, size_t, int) = dlsym(library, "ZSTD_compress");
    size_t (*unpack)(void *, size_t, const void *, size_t) = dlsym(library, "ZSTD_decompress");
    (void)unused;
    for (int level = 1; level < 12; level += 2)
        unpack(text, sizeof text, packed, pack(packed, sizeof packed, text, 600, level));
}

static void *open_library(const char *name)
{
    if (!(library = dlopen(name, RTLD_NOW))) {
        fprintf(stderr, "%s\n", dlerror());
        exit(2);
    }
    return library;
}

static void *open_lua(void)
{
    void *state = ((void *(*)(void))dlsym(open_library("liblua5.4.so.0"), "luaL_newstate"))();
    ((void (*)(void *))dlsym(library, "luaL_openlibs"))(state);
    return state;
}

int main(int count, char **arguments)
{
    if (count != 4)
        return 2;
    const char *subject = arguments[1];
    uintptr_t seed = strtoul(arguments[2], NULL, 10);
    size_t steps = strtoul(arguments[3], NULL, 10);
    for (size_t i = 0; i < sizeof text; i++)
        text[i] = (char)(swvi_hash(seed, i) % 16 * (swvi_hash(i, seed) % 3));
    if (!strcmp(subject, "libc"))
        return tally_and_print(run_libc, (void *)seed, steps);
    if (!strcmp(subject, "lua"))
        return tally_and_print(run_lua, open_lua(), steps);
    if (!strcmp(subject, "zstd"))
        return tally_and_print(run_zstd, open_library("libzstd.so.1"), steps);
    if (!strcmp(subject, "pcre2"))
        return patterns_compile() ? tally_and_print(patterns_run, (void *)seed, steps) : 2;
    return tally_and_print(dlsym(open_library(subject), "shapes_run"), (void *)seed, steps);
}
