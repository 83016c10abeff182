/* Which name and line an address gets. */
#include <dlfcn.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "tests/native/indexing/odd_files.h"
#include "tests/symbols/fixture.h"
#include "tests/symbols/offline.h"

static void inlined_frames_share_the_address_and_have_their_own_lines(void **state)
{
    (void)state;
    shell("echo 'INLINE int inner(int x) { return AFTER(probe(x)); }' >inner.h");
    write_source("t.c", "#include \"inner.h\"\n"
                        "INLINE int outer(int x) {\n"
                        "    return inner(x + 1); }\n"
                        "int entry(int x) {\n"
                        "    return outer(x + 1); }\n");
    build("t", "gcc -O2 -g");
    void *library = load("t");
    const swv_stack *stack = capture_in(library, 0);
    const struct seen *seen = resolve_captured(stack, NULL);
    assert_string_equal(seen->text, "entry;outer_[i];inner_[i]");
    const char *const files[] = {"inner.h", "t.c", "t.c"};
    const int lines[] = {1, 3, 5}, first_lines[] = {1, 2, 4};
    for (int i = 0; i < 3; i++) {
        assert_string_equal(basename(seen->frames[i].source), files[i]);
        assert_int_equal(seen->frames[i].line, lines[i]);
        assert_int_equal(seen->frames[i].first_line, first_lines[i]);
        assert_int_equal(seen->frames[i].pc,
                         swv_stack_next(stack, swv_stack_next(stack, NULL))->pc);
        assert_int_equal(!!(seen->frames[i].flags & SWV_FRAME_PHYSICAL), i == 2);
    }
    const swv_resolver_options plain = {sizeof plain, .flags = SWV_RESOLVE_NO_INLINED};
    seen = resolve_captured(stack, &plain);
    assert_string_equal(seen->text, "entry");
    assert_int_equal(seen->frames[0].line, 5);
    unload(library);
}

static void a_function_inlined_into_itself_shows_so(void **state)
{
    (void)state;
    write_source(
        "t.c",
        "static inline int down(int x) { return x ? AFTER(down(x - 1)) : AFTER(probe(x)); }\n"
        "int (*volatile pointer)(int) = down;\n"
        "int entry(int x) { return AFTER(pointer(x)); }\n");
    build("t", "gcc -O3 -g -fno-partial-inlining");
    const struct seen *seen = run_library("t", 20);
    assert_contains(seen->text, "entry;down;down_[i];");
    assert_int_equal(seen->count, 1 + 21);
}

static void a_call_that_does_not_return_belongs_to_its_caller(void **state)
{
    (void)state;
    write_source(
        "t.c",
        "#include <setjmp.h>\nstatic jmp_buf back;\n"
        "__attribute__((noreturn)) REAL static void die(void) { probe(0); longjmp(back, 1); }\n"
        "REAL static void doomed(void) { die(); }\n"
        "int entry(int x) { if (!setjmp(back)) doomed(); return x; }\n");
    build("t", "gcc -O1 -g -fno-toplevel-reorder -falign-functions=1");
    void *library = load("t");
    const struct seen *seen = resolve_captured(capture_in(library, 0), NULL);
    assert_string_equal(seen->text, "entry;doomed;die");
    assert_int_equal(seen->frames[1].line, 4);
    uintptr_t pc = seen->frames[1].pc;
    assert_int_equal(pc, (uintptr_t)dlsym(library, "entry"));

    /* Interrupted at the same address, the thread is in the next function. */
    struct offline offline;
    assert_true(offline_open(&offline, seen->frames[1].module->path, NULL));
    assert_int_equal(offline_resolve(&offline, pc - seen->frames[1].module->bias), 0);
    assert_string_equal(offline.stack.frames[0].name, "entry");
    offline_close(&offline);
    unload(library);
}

static uint64_t number_from(const char *command)
{
    struct run run = run_command(60, "%s", command);
    uint64_t number = strtoull(run.out, NULL, 16);
    run_free(&run);
    assert_int_not_equal(number, 0);
    return number;
}

static void a_symbol_names_only_what_it_covers(void **state)
{
    (void)state;
    write_source(
        "t.c",
        "int before(int x) { return x + 1; }\n"
        "REAL static int hidden(int x) { return x ? AFTER(probe(1)) + 1 : AFTER(probe(7)) * 3; }\n"
        "int entry(int x) { return AFTER(hidden(x)); }\n");
    build("t", "gcc -O1 -fno-toplevel-reorder");
    char expected[64];
    snprintf(expected, sizeof expected, "entry;t.so+0x%" PRIx64,
             number_from("nm t.so | grep ' hidden$'"));
    shell("strip t.so");
    assert_string_equal(run_library("t", 0)->text, expected);
    assert_string_equal(run_library("t", 1)->text, expected);
}

static void a_printed_frame_with_no_symbol_has_the_offset_of_the_raw_one(void **state)
{
    (void)state;
    write_source("t.c", "REAL static int hidden(int x) { return AFTER(probe(x)); }\n"
                        "int entry(int x) { return AFTER(hidden(x)); }\n");
    build("t", "gcc -O1");
    uint64_t start = number_from("nm t.so | grep ' hidden$'");
    uint64_t pc = number_from("objdump -d t.so | grep -A1 '<probe@plt>$' | tail -1");
    shell("strip t.so");
    void *library = load("t");
    const swv_stack *stack = capture_in(library, 0);
    FILE *file = fopen("printed", "w");
    assert_int_equal(swv_stack_print(stack, fileno(file)), 0);
    swvi_source_frame_print(file, &resolve_captured(stack, NULL)->frames[0]);
    assert_int_equal(fclose(file), 0);
    char *text = read_file("printed", NULL), expected[128];
    snprintf(expected, sizeof expected, " t.so+0x%" PRIx64 "\n", pc);
    assert_contains(text, expected);
    snprintf(expected, sizeof expected, " t.so+0x%" PRIx64 " in function t.so+0x%" PRIx64 "\n", pc,
             start);
    assert_contains(text, expected);
    free(text);
    unload(library);
}

static void a_first_line_is_not_printed_as_the_running_one(void **state)
{
    (void)state;
    char text[64] = "";
    FILE *file = fmemopen(text, sizeof text, "w");
    swvi_source_frame_print(file, &(swv_source_frame){"f", .source = "t.c", .first_line = 3});
    assert_int_equal(fclose(file), 0);
    assert_contains(text, " f defined at t.c:3\n");
}

static void a_span_is_printed_whole(void **state)
{
    (void)state;
    char text[64] = "";
    FILE *file = fmemopen(text, sizeof text, "w");
    swvi_source_frame_print(file,
                            &(swv_source_frame){"f", .source = "t.c", .line = 3, .line_end = 5});
    assert_int_equal(fclose(file), 0);
    assert_contains(text, " f at t.c:3-5\n");
}

static void names_are_those_in_the_source(void **state)
{
    (void)state;
    write_source(
        "t.c",
        "namespace shapes {\n"
        "template <class T> struct Box {\n"
        "    __attribute__((always_inline)) int open(T x) const { return AFTER(probe(x)); }\n"
        "};\n"
        "REAL static int cloned(int x, int unused) { return Box<long>().open(x); }\n"
        "}\n"
        "extern \"C\" REAL int f(int x) { return AFTER(shapes::cloned(x, 3)); }\n"
        "int entry(int x) { return AFTER(f(x)); }\n");
    build("t", "g++ -O2 -g");
    shell("nm t.so | grep -E 'cloned.*(isra|constprop)'");
    assert_string_equal(run_library("t", 0)->text,
                        "entry;f;shapes::cloned(int, int);shapes::Box<long>::open(long) const_[i]");
}

static void the_public_alias_is_preferred_and_is_not_inlined(void **state)
{
    (void)state;
    char *path = system_library("libc.so.6");
    void *libc = dlopen("libc.so.6", RTLD_LAZY);
    struct offline offline;
    assert_true(offline_open(&offline, path, NULL));
    const char *const names[] = {"malloc", "free",  "calloc", "qsort",          "read",     "open",
                                 "fclose", "raise", "printf", "pthread_create", "nanosleep"};
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++) {
        Dl_info info;
        void *function = dlsym(libc, names[i]);
        assert_true(dladdr(function, &info));
        assert_int_equal(offline_resolve(&offline, (char *)function - (char *)info.dli_fbase), 0);
        const swv_source_frame *outermost = &offline.stack.frames[offline.stack.count - 1];
        assert_string_equal(outermost->name, names[i]);
        assert_false(outermost->flags & SWV_FRAME_INLINED);
    }
    offline_close(&offline);
    free(path);
}

/* objdump names the stubs too. */
static void plt_stubs_are_named(void **state)
{
    (void)state;
    write_source("t.c", "int other(int), taken(int);\n"
                        "int entry(int x) { return probe(x) + other(x) + taken((long)taken); }\n");
    const char *const compilers[] = {"gcc -O2", "gcc -O2 -Wl,-z,now",
#ifdef __x86_64__
                                     "gcc -O2 -fcf-protection -Wl,-z,ibtplt"
#endif
    };
    for (size_t i = 0; i < ARRAY_LENGTH(compilers); i++) {
        build("t", compilers[i]);
        char *path = realpath("t.so", NULL);
        struct offline offline;
        assert_true(offline_open(&offline, path, NULL));
        const char *const names[] = {"probe@plt", "other@plt", "taken@plt"};
        for (size_t k = 0; k < ARRAY_LENGTH(names); k++) {
            char command[64];
            snprintf(command, sizeof command, "objdump -d t.so | grep '<%s>:'", names[k]);
            assert_int_equal(offline_resolve(&offline, number_from(command) + 4), 0);
            assert_string_equal(offline.stack.frames[0].name, names[k]);
        }
        offline_close(&offline);
        free(path);
    }
}

/* objdump does not name mold's stubs, but each call instruction shows where its stub is. */
static void assert_stubs_are_named(const char *linker, bool has_sections)
{
    write_source("t.c", "int other(int);\n"
                        "int entry(int x) { return probe(x) + 1; }\n"
                        "int second(int x) { return other(x) + 1; }\n");
    shell("gcc -O2 -fPIC -shared -Wl,--build-id -fuse-ld=%s t.c -o t.so", linker);
    static const char *const callers[] = {"entry", "second"}, *const names[] = {"probe@plt",
                                                                                "other@plt"};
    uint64_t stubs[ARRAY_LENGTH(callers)];
    for (size_t i = 0; i < ARRAY_LENGTH(callers); i++) {
        char command[128];
        snprintf(command, sizeof command,
                 "objdump --disassemble=%s t.so | sed -nE 's/.*\\s(call|bl)\\s+//p'", callers[i]);
        stubs[i] = number_from(command);
    }
    char *path = realpath("t.so", NULL);
    struct offline offline;
    assert_true(offline_open(&offline, path, NULL));
    if (!has_sections)
        drop_section_headers("t.so");
    for (size_t i = 0; i < ARRAY_LENGTH(stubs); i++) {
        for (uint64_t offset = 0; offset < 16; offset += 4) {
            assert_int_equal(offline_resolve(&offline, stubs[i] + offset), 0);
            assert_string_equal(offline.stack.frames[0].name, names[i]);
        }
    }
    offline_close(&offline);
    free(path);
}

static void every_linkers_stubs_are_named(void **state)
{
    (void)state;
    assert_stubs_are_named("bfd", false);
    assert_stubs_are_named("gold", true);
    if (EMULATED)
        return;
    need_tool("ld.lld");
    assert_stubs_are_named("lld", true);
    need_tool("mold");
    assert_stubs_are_named("mold", true);
    assert_stubs_are_named("mold", false);
}

static char fault_buffer[SWV_CAPTURE_BYTES(64)];
static const swv_stack *fault_stack;
static sigjmp_buf after_fault;

static void on_fault(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    swv_capture(context, NULL, fault_buffer, sizeof fault_buffer, &fault_stack);
    siglongjmp(after_fault, 1);
}

/* The vDSO faults as it stores its result, which stops it in its body. */
static void the_vdso_is_named(void **state)
{
    (void)state;
    if (!getauxval(AT_SYSINFO_EHDR) || SANITIZED)
        skip_because("there is no vDSO, or a sanitizer stands in for it");
    struct sigaction old, action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO};
    sigaction(SIGSEGV, &action, &old);
    struct timespec *volatile nowhere = (struct timespec *)8;
    if (!sigsetjmp(after_fault, 1))
        clock_gettime(CLOCK_MONOTONIC_COARSE, nowhere);
    sigaction(SIGSEGV, &old, NULL);
    swv_resolver *resolver;
    assert_int_equal(swv_resolver_create(NULL, &resolver), 0);
    swv_source_frame frames[8];
    assert_true(swv_resolve(resolver, fault_stack, frames, 8) > 2);
    int outermost = 0;
    while (frames[outermost + 1].module == frames[0].module)
        outermost++;
    assert_contains(frames[outermost].module->path, "vdso");
    assert_contains(frames[outermost].name, "_clock_gettime");
    swv_resolver_destroy(resolver);
}

/* The linker leaves a dropped function's lines at address 0, where they overlie real code. */
static void expect_no_dropped_lines(const char *compiler)
{
    write_source("t.c", "int entry(int x) { return AFTER(probe(x)); }\n"
                        "static volatile int sink;\n"
                        "__attribute__((visibility(\"hidden\"))) void dropped(void) {\n"
                        "if (sink == 3) { sink = 4; __builtin_abort(); }\n");
    shell("seq 1500 | sed 's/.*/sink = &;/' >>t.c && echo '}' >>t.c");
    build("t", compiler);
    shell("! nm t.so | grep dropped");
    char *path = realpath("t.so", NULL);
    struct offline offline;
    assert_true(offline_open(&offline, path, NULL));
    uint64_t entry = number_from("nm t.so | grep ' entry$'");
    for (uint64_t offset = 0; offset < 12; offset++) {
        assert_int_equal(offline_resolve(&offline, entry + offset), 0);
        assert_string_equal(offline.stack.frames[0].name, "entry");
        assert_in_range(offline.stack.frames[0].line, 0, 1);
    }
    offline_close(&offline);
    free(path);
}

#define DROPPING " -ffunction-sections -Wl,--gc-sections"

/* With -O2 it has a cold part, and so a list of ranges, which DWARF 4 does not keep. */
static void lines_of_a_dropped_function_are_never_shown(void **state)
{
    (void)state;
    expect_no_dropped_lines("gcc -O1 -g" DROPPING);
    expect_no_dropped_lines("gcc -O2 -gdwarf-5" DROPPING);
    expect_no_dropped_lines("gcc -O2 -gdwarf-4" DROPPING);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fixture_test(inlined_frames_share_the_address_and_have_their_own_lines),
        fixture_test(a_function_inlined_into_itself_shows_so),
        fixture_test(a_call_that_does_not_return_belongs_to_its_caller),
        fixture_test(a_symbol_names_only_what_it_covers),
        fixture_test(a_printed_frame_with_no_symbol_has_the_offset_of_the_raw_one),
        cmocka_unit_test(a_first_line_is_not_printed_as_the_running_one),
        cmocka_unit_test(a_span_is_printed_whole),
        fixture_test(names_are_those_in_the_source),
        fixture_test(the_public_alias_is_preferred_and_is_not_inlined),
        fixture_test(plt_stubs_are_named),
        fixture_test(every_linkers_stubs_are_named),
        fixture_test(the_vdso_is_named),
        fixture_test(lines_of_a_dropped_function_are_never_shown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
