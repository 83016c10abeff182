/*
 * Generated chains of inlined, tail and plain calls. The generator knows the true chain. Some
 * chains also have a fork, where either of two functions may run, and so cannot be shown whole.
 */
#include <stdlib.h>
#include <string.h>

#include "tests/symbols/fixture.h"

enum {
    CHAINS = 24,
    MAX_LENGTH = 10
};

struct step {
    bool inlined, is_static, ends_in_call;
    bool has_twin; /* its caller has another function to choose, which leads on the same way */
    int line;
};

struct chain {
    struct step steps[MAX_LENGTH];
    int length;
    bool forks;
};

static struct chain chains[CHAINS];

static void write_function(FILE *file, int chain, int index, char letter, int *line)
{
    struct step *step = &chains[chain].steps[index];
    bool is_last = index == chains[chain].length - 1;
    /* Its own constant keeps the compiler from merging it with another. */
    fprintf(file, "%s int %c%d_%d(int x) { sink = %d; return %s(",
            step->inlined     ? "INLINE"
            : step->is_static ? "REAL static"
                              : "REAL",
            letter, chain, index, ++*line, step->ends_in_call && !is_last ? "" : "AFTER");
    if (!is_last && step[1].has_twin)
        fprintf(file, "x < 0 ? g%d_%d(x + 3) : ", chain, index + 1);
    if (is_last)
        fputs("probe(x)); }\n", file);
    else
        fprintf(file, "f%d_%d(x + 1)); }\n", chain, index + 1);
    if (letter == 'f')
        step->line = *line;
}

static void generate(uint64_t seed)
{
    char *text;
    size_t size;
    FILE *file = open_memstream(&text, &size);
    fputs("static volatile int sink;\n", file);
    int line = 1;
    for (int i = 0; i < CHAINS; i++) {
        struct chain *chain = &chains[i];
        *chain = (struct chain){.length = 2 + (int)(next_random(&seed) % (MAX_LENGTH - 1))};
        for (int index = chain->length - 1; index >= 0; index--) {
            struct step *step = &chain->steps[index];
            step->inlined = next_random(&seed) % 3 == 0;
            step->is_static = next_random(&seed) % 2;
            step->ends_in_call = next_random(&seed) % 3;
            step->has_twin = i % 3 == 0 && index && !step->inlined && index < chain->length - 1 &&
                             next_random(&seed) % 2;
            chain->forks |= step->has_twin;
            if (step->has_twin)
                write_function(file, i, index, 'g', &line);
            write_function(file, i, index, 'f', &line);
        }
        fprintf(file, "REAL static int start%d(int x) { return AFTER(f%d_0(x)); }\n", i, i);
        line++;
    }
    fputs("static int (*const starts[])(int) = {", file);
    for (int i = 0; i < CHAINS; i++)
        fprintf(file, "start%d, ", i);
    fputs("};\nint entry(int x) { return AFTER(starts[x](x)); }\n", file);
    assert_int_equal(fclose(file), 0);
    write_source("t.c", text);
    free(text);
}

struct tally {
    int restored, inlined, gaps;
};

static void check(const char *compiler, int number, const struct seen *seen, struct tally *tally)
{
    const struct chain *chain = &chains[number];
    int next = 0;
    bool may_skip = false, whole = true;
    /* The two outermost are entry and start. */
    for (int i = seen->count - 3; i >= 0; i--) {
        const swv_source_frame *frame = &seen->frames[i];
        if (frame->flags & SWV_FRAME_TAIL_GAP) {
            may_skip = true;
            whole = false;
            tally->gaps++;
            continue;
        }
        char prefix[16];
        int length = snprintf(prefix, sizeof prefix, "f%d_", number);
        long index =
            strncmp(frame->name, prefix, length) ? -1 : strtol(frame->name + length, NULL, 10);
        if (index < next || index >= chain->length || (index > next && !may_skip))
            fail_msg("with %s, %s is out of place in %s", compiler, frame->name, seen->text);
        const struct step *step = &chain->steps[index];
        if (step->inlined != !!(frame->flags & SWV_FRAME_INLINED) ||
            (frame->line != step->line && (frame->line || !chain->forks)))
            fail_msg("with %s, %s at line %d is wrong in %s", compiler, frame->name, frame->line,
                     seen->text);
        tally->restored += !!(frame->flags & SWV_FRAME_RESTORED);
        tally->inlined += step->inlined;
        next = (int)index + 1;
        may_skip = false;
    }
    if (next != chain->length || (!whole && !chain->forks))
        fail_msg("with %s, this is not whole: %s", compiler, seen->text);
}

static void check_compiler(const char *name, uint64_t seed)
{
    need_tool(name);
    const char *more = getenv("STACKWEAVE_TEST_ROUNDS");
    long rounds = 6 * (more ? strtol(more, NULL, 10) : 1);
    struct tally tally = {0};
    for (long round = 0; round < rounds; round++) {
        char compiler[96];
        snprintf(compiler, sizeof compiler, "%s -O%ld -gdwarf-%ld%s", name, 1 + round % 3,
                 4 + round % 2, round % 4 == 2 ? " -fno-plt" : "");
        generate(seed + ((uint64_t)round << 32));
        build("t", compiler);
        void *library = load("t");
        for (int i = 0; i < CHAINS; i++)
            check(compiler, i, resolve_captured(capture_in(library, i), NULL), &tally);
        unload(library);
    }
    print_message("%ld chains: %d restored frames, %d inlined, %d gaps\n", rounds * CHAINS,
                  tally.restored, tally.inlined, tally.gaps);
    assert_true(tally.restored > 50 && tally.inlined > 50 && tally.gaps > 0);
}

static void gcc_chains_are_true(void **state)
{
    (void)state;
    check_compiler("gcc", 1);
}

static void clang_chains_are_true(void **state)
{
    (void)state;
    check_compiler("clang", 1 << 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = {fixture_test(gcc_chains_are_true),
                                       fixture_test(clang_chains_are_true)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
