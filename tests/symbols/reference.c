/* Agreement with llvm-symbolizer on real libraries. Only differences of a listed kind may occur. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "symbols/demangle.h"
#include "symbols/file.h"
#include "tests/symbols/fixture.h"
#include "tests/symbols/offline.h"

enum {
    ADDRESSES = 10000
};

enum verdict {
    SAME,
    INTERNAL_NAME,
    ALIAS,
    QUALIFIED,
    PART,
    REJOINED,
    MERGED,
    ONLY_OURS,
    UNCOVERED,
    VERDICTS
};

static const char *const verdict_texts[VERDICTS] = {
    [SAME] = "agree",
    [INTERNAL_NAME] = "we give the name in the source, LLVM the linker's",
    [ALIAS] = "we give another symbol for the same code",
    [QUALIFIED] = "we add the scopes and parameters of an inlined function",
    [PART] = "we keep .part",
    [REJOINED] = "LLVM shows a part that was inlined back as a call, from the first line",
    [MERGED] = "we mark code that several functions share",
    [ONLY_OURS] = "LLVM has no name, as it reads no symbols from a separate debug file",
    [UNCOVERED] = "no symbol covers the address, and LLVM gives the one before or none"};

struct their_frame {
    const char *name, *source;
    long line;
};

/* Returns false at the empty line that ends an address. */
static bool read_frame(char **text, struct their_frame *frame)
{
    frame->name = strsep(text, "\n");
    if (!frame->name || !*frame->name)
        return false;
    char *place = strsep(text, "\n");
    frame->source = strsep(&place, ":");
    frame->line = place ? strtol(place, NULL, 10) : -1;
    return true;
}

static bool is_alias(struct file *file, uint64_t address, const char *name)
{
    FOR_SPANS_AT(span, &file->symtab.spans, address)
    {
        if (swvi_symbol_name(&file->resolver->pool, span->item) == name)
            return true;
    }
    return false;
}

/* An inlined function has no address, so its symbol is found by name. */
static bool are_aliases(struct file *file, const char *ours, const char *theirs)
{
    for (size_t i = 0; i < file->symtab.spans.count; i++) {
        const struct symbol *symbol = file->symtab.spans.items[i].item;
        if (strcmp(symbol->linker_name, theirs) == 0 && is_alias(file, symbol->start, ours))
            return true;
    }
    return false;
}

/* One demangler is used for both, since LLVM's spells some things its own way. */
static enum verdict judge_name(struct file *file, const swv_source_frame *ours,
                               const struct their_frame *theirs, const char *short_name)
{
    const char *name = swvi_demangle(&file->resolver->pool, theirs->name);
    if (ours->name == name)
        return SAME;
    if (strcmp(ours->name, short_name) == 0)
        return INTERNAL_NAME;
    if (ours->flags & SWV_FRAME_INLINED) {
        if (!swvi_is_mangled(theirs->name) &&
            memmem(ours->name, strlen(ours->name), short_name, strcspn(short_name, "< ")))
            return QUALIFIED;
        if (are_aliases(file, ours->name, name))
            return ALIAS;
    } else {
        if ((ours->flags & SWV_FRAME_NO_SYMBOL) && strcmp(short_name, "??") == 0)
            return UNCOVERED;
        if (strcmp(name, "??") == 0)
            return ONLY_OURS;
        if (strstr(ours->name, ".part."))
            return PART;
        if (strstr(ours->name, " [merged]"))
            return MERGED;
        uint64_t entry = swvi_file_lookup(file, ours->pc)->entry;
        if (is_alias(file, entry, name) ||
            is_alias(file, entry, swvi_intern(&file->resolver->pool, short_name)))
            return ALIAS;
    }
    fail_msg("0x%" PRIxPTR " is %s, but %s to LLVM", ours->pc, ours->name, name);
    return SAME;
}

static void check_place(const swv_source_frame *ours, const struct their_frame *theirs)
{
    /* LLVM repeats a relative folder, and without a line takes a file from the symbol table. */
    const char *source = ours->source ? ours->source : "";
    size_t length = strlen(source), their_length = strlen(theirs->source);
    if (ours->line != theirs->line ||
        (ours->line && (!length || length > their_length ||
                        strcmp(theirs->source + their_length - length, source) != 0)))
        fail_msg("0x%" PRIxPTR " is at %s:%d, but at %s:%ld to LLVM", ours->pc, source, ours->line,
                 theirs->source, theirs->line);
}

/* Whether their next frame is a second one for the function that we have just before `depth`. */
static bool is_rejoined(const struct swvi_source_stack *stack, size_t depth,
                        const struct their_frame *theirs)
{
    const swv_source_frame *inner = &stack->frames[depth - 1];
    return theirs->line == inner->first_line &&
           (depth == stack->count || inner[1].line != theirs->line);
}

static struct run ask_llvm(const char *path, const char *functions)
{
    struct run run = run_command(
        240, "DEBUGINFOD_URLS= llvm-symbolizer --no-demangle --functions=%s --obj=%s <addresses",
        functions, path);
    assert_int_equal(run.status, 0);
    return run;
}

static void write_addresses(const uint64_t *addresses)
{
    FILE *file = fopen("addresses", "w");
    assert_non_null(file);
    for (int i = 0; i < ADDRESSES; i++)
        fprintf(file, "0x%" PRIx64 "\n", addresses[i]);
    assert_int_equal(fclose(file), 0);
}

static void compare(const char *path)
{
    need_tool("llvm-symbolizer");
    struct offline offline;
    assert_true(offline_open(&offline, path, NULL));
    struct swvi_file_report report;
    assert_int_equal(swvi_file_inspect(offline.resolver, path, &report), 0);
    if (!report.debug_info) {
        offline_close(&offline);
        skip_because("the library's debug package is not installed");
    }
    uint64_t *addresses = offline_pick(&offline, ADDRESSES);
    write_addresses(addresses);
    struct run linker_names = ask_llvm(path, "linkage"), short_names = ask_llvm(path, "short");
    char *text = linker_names.out, *short_text = short_names.out;
    int counts[VERDICTS] = {0};
    for (int i = 0; i < ADDRESSES; i++) {
        assert_int_equal(offline_resolve(&offline, addresses[i]), 0);
        size_t depth = 0;
        const char *inner_name = "";
        for (struct their_frame theirs, brief = {0};; inner_name = brief.name) {
            read_frame(&short_text, &brief);
            if (!read_frame(&text, &theirs))
                break;
            if (depth && strcmp(brief.name, inner_name) == 0 &&
                is_rejoined(&offline.stack, depth, &theirs)) {
                counts[REJOINED]++;
                continue;
            }
            assert_true(depth < offline.stack.count);
            const swv_source_frame *ours = &offline.stack.frames[depth++];
            check_place(ours, &theirs);
            counts[judge_name(offline.resolver->files, ours, &theirs, brief.name)]++;
        }
        assert_int_equal(depth, offline.stack.count);
    }
    for (int i = 0; i < VERDICTS; i++)
        print_message("%6d frames: %s\n", counts[i], verdict_texts[i]);
    assert_true(counts[SAME] > ADDRESSES * 3 / 4);
    run_free(&linker_names);
    run_free(&short_names);
    free(addresses);
    offline_close(&offline);
}

static void a_system_library_agrees(void **state)
{
    static char *path;
    free(path);
    path = system_library(*state);
    compare(path);
}

/* Debian's debug build of libstdc++ is not optimised, so it has next to nothing inlined. */
static void optimised_templates_agree(void **state)
{
    (void)state;
    need_tool("llvm-symbolizer");
    write_source("t.c",
                 "#include <regex>\n"
                 "bool matches(const std::string &s) { return regex_match(s, std::regex(s)); }\n");
    build("t", "g++ -O2 -g");
    char *path = realpath("t.so", NULL);
    compare(path);
    free(path);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        {"libc", a_system_library_agrees, enter_scratch_folder, leave_scratch_folder, "libc.so.6"},
        {"libstdc++", a_system_library_agrees, enter_scratch_folder, leave_scratch_folder,
         "libstdc++.so.6"},
        fixture_test(optimised_templates_agree),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
