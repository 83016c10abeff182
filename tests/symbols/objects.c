/* Registering objects that a compiler has made, and that this test loads as a small JIT would. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include <stackweave/object.h>
#include <stackweave/verify.h>

#include "symbols/elf_bytes.h"
#include "tests/symbols/fixture.h"

#define SLOT_BYTES 4096
#define MAX_SECTIONS 64

/* No function names another, so the code needs no relocation. */
static const char source[] = "typedef int next(void *, void *);\n"
                             "INLINE int inner(void *probe) {\n"
                             "    return AFTER(((int (*)(int))probe)(1)) + 1; }\n"
                             "INLINE int outer(void *probe) {\n"
                             "    int n = inner(probe);\n"
                             "    return n + 1; }\n"
                             "LINKAGE int second(void *unused, void *probe) {\n"
                             "    return outer(probe) + 1; }\n"
                             "int first(next *second, void *probe) {\n"
                             "    volatile char room[200];\n"
                             "    room[0] = 1;\n"
                             "    return AFTER(second(0, probe)) + room[0]; }\n";

#define WITH_DWARF "first:12;second:8;outer:5 (inlined);inner:3 (inlined)"

static struct {
    struct elf_bytes object;
    char *code; /* a slot for each section */
    const swv_stack *stack;
} jit;

static void load_object(const char *command)
{
    write_source("module.c", source);
    shell("%s -fno-stack-protector -c module.c", command);
    size_t size;
    char *bytes = read_file("module.o", &size);
    assert_true(elf_bytes_open(&jit.object, bytes, size));
    assert_in_range(jit.object.header.e_shnum, 1, MAX_SECTIONS);
    jit.code = mmap(NULL, (size_t)MAX_SECTIONS * SLOT_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC,
                    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_ptr_not_equal(jit.code, MAP_FAILED);
    for (size_t i = 0; i < jit.object.header.e_shnum; i++) {
        Elf64_Shdr section = elf_bytes_section(&jit.object, i);
        if (section.sh_flags & SHF_EXECINSTR)
            memcpy(jit.code + i * SLOT_BYTES, bytes + section.sh_offset, section.sh_size);
    }
    __builtin___clear_cache(jit.code, jit.code + (size_t)MAX_SECTIONS * SLOT_BYTES);
}

static void unload_object(void)
{
    munmap(jit.code, (size_t)MAX_SECTIONS * SLOT_BYTES);
    free(jit.object.bytes);
}

static const void *section_address(const char *name, uint32_t index, void *left_out)
{
    return left_out && strcmp(name, left_out) == 0 ? NULL : jit.code + (size_t)index * SLOT_BYTES;
}

static const void *symbol_address(const char *name, void *misplaced)
{
    for (size_t i = 0; i < jit.object.header.e_shnum; i++) {
        Elf64_Shdr table = elf_bytes_section(&jit.object, i);
        Elf64_Sym symbol;
        for (size_t j = 0; table.sh_type == SHT_SYMTAB &&
                           elf_bytes_entry(&jit.object, &table, j, &symbol, sizeof symbol);
             j++)
            if (strcmp(name, elf_bytes_string(&jit.object, table.sh_link, symbol.st_name)) == 0)
                return jit.code + (size_t)symbol.st_shndx * SLOT_BYTES + symbol.st_value +
                       (misplaced && strcmp(name, misplaced) == 0 ? 4 : 0);
    }
    return NULL;
}

static swv_object_desc by_section(void)
{
    return (swv_object_desc){sizeof(swv_object_desc), jit.object.bytes, jit.object.size,
                             .section_address = section_address};
}

static swv_object_desc by_symbol(void)
{
    return (swv_object_desc){sizeof(swv_object_desc), jit.object.bytes, jit.object.size,
                             .symbol_address = symbol_address};
}

static REAL_FRAME int capture(int value)
{
    static char buffer[SWV_CAPTURE_BYTES(MAX_FRAMES)];
    assert_true(swv_capture(NULL, NULL, buffer, sizeof buffer, &jit.stack) > 0);
    return value;
}

static int do_nothing(int value)
{
    return value;
}

static REAL_FRAME void call_with(void *callee)
{
    int (*first)(const void *, void *) = symbol_address("first", NULL);
    assert_int_equal(first(symbol_address("second", NULL), callee), 5);
}

/* The frames that have names, from the root. */
static const char *named_frames(void)
{
    static char text[512];
    call_with(capture);
    *text = '\0';
    for (const swv_frame *frame = NULL; (frame = swv_stack_next(jit.stack, frame));) {
        if (!frame->name)
            continue;
        assert_int_equal(frame->kind, SWV_KIND_JIT);
        if (frame->line)
            assert_string_equal(basename(frame->source), "module.c");
        char further_in[400];
        snprintf(further_in, sizeof further_in, "%s%.390s", *text ? ";" : "", text);
        snprintf(text, sizeof text, "%.40s:%d%s%s", frame->name, frame->line,
                 frame->flags & SWV_FRAME_INLINED ? " (inlined)" : "", further_in);
    }
    return text;
}

static void assert_registers(swv_object_desc desc, const char *expected)
{
    swv_object *object;
    assert_int_equal(swv_object_register(&desc, &object), 2);
    assert_string_equal(named_frames(), expected);
    assert_int_equal(jit.stack->end, SWV_END_ROOT);
    if (!ON_AARCH64)
        assert_int_equal(swv_code_verify(call_with, do_nothing, NULL), 0);
    assert_int_equal(swv_object_unregister(object), 0);
    assert_string_equal(named_frames(), "");
}

static void every_way_of_compiling_gives_names_lines_and_layouts(void **state)
{
    (void)state;
    static const char *const commands[] = {
        "gcc -O2 -g",
        "gcc -O0 -gdwarf-4",
        "gcc -O2 -g -ffunction-sections",
        "gcc -O2 -g -fno-asynchronous-unwind-tables -fno-unwind-tables",
        "clang -O2 -g",
        "clang -O2 -gline-tables-only -ffunction-sections -mcmodel=large -fno-pic",
        "clang -O2 -g -fno-asynchronous-unwind-tables -fno-unwind-tables"};
    need_tool("clang");
    for (size_t i = 0; i < ARRAY_LENGTH(commands); i++) {
        char command[200];
        snprintf(command, sizeof command, "%s -DLINKAGE=", commands[i]);
        print_message("%s\n", command);
        load_object(command);
        assert_registers(by_section(), WITH_DWARF);
        assert_registers(by_symbol(), WITH_DWARF);
        unload_object();
    }
}

static void without_dwarf_there_are_names_and_layouts(void **state)
{
    (void)state;
    load_object("gcc -O2 -DLINKAGE=");
    assert_registers(by_symbol(), "first:0;second:0");
    unload_object();
}

static void without_unwind_data_the_innermost_function_is_named(void **state)
{
    (void)state;
    load_object("gcc -O2 -fno-asynchronous-unwind-tables -fno-unwind-tables -DLINKAGE=");
    swv_object_desc desc = by_section();
    swv_object *object;
    assert_int_equal(swv_object_register(&desc, &object), 2);
    assert_contains(named_frames(), "second:0");
    assert_int_equal(swv_object_unregister(object), 0);
    unload_object();
}

static void a_section_with_no_place_is_left_out(void **state)
{
    (void)state;
    load_object("gcc -O2 -g -ffunction-sections -DLINKAGE=");
    swv_object_desc desc = by_section();
    desc.user = ".text.first";
    swv_object *object;
    assert_int_equal(swv_object_register(&desc, &object), 1);
    assert_string_equal(named_frames(), "second:8;outer:5 (inlined);inner:3 (inlined)");
    assert_int_equal(swv_object_unregister(object), 0);
    desc.section_address = NULL;
    assert_int_equal(swv_object_register(&desc, &object), -ENOENT);
    unload_object();
}

static void a_symbol_that_leads_to_other_code_is_refused(void **state)
{
    (void)state;
    load_object("gcc -O2 -g -ffunction-sections -DLINKAGE=");
    swv_object_desc desc = by_symbol();
    desc.user = "second";
    assert_int_equal(swv_object_register(&desc, NULL), -ESTALE);
    assert_string_equal(named_frames(), "");
    unload_object();
}

static void a_weak_function_may_be_another_modules(void **state)
{
    (void)state;
    load_object("gcc -O2 -g -ffunction-sections '-DLINKAGE=__attribute__((weak))'");
    assert_registers(by_symbol(), WITH_DWARF);

    swv_object_desc desc = by_symbol(), owner = by_section();
    swv_object *object, *other;
    desc.user = "second";
    assert_int_equal(swv_object_register(&desc, &object), 1);
    assert_int_equal(swv_object_unregister(object), 0);

    desc.user = NULL;
    owner.user = ".text.first";
    assert_int_equal(swv_object_register(&owner, &other), 1);
    assert_int_equal(swv_object_register(&desc, &object), 1);
    assert_string_equal(named_frames(), WITH_DWARF);
    assert_int_equal(swv_object_unregister(object), 0);
    assert_int_equal(swv_object_unregister(other), 0);
    unload_object();
}

static void an_error_registers_nothing(void **state)
{
    (void)state;
    load_object("gcc -O2 -g -DLINKAGE=");
    const char *first = symbol_address("first", NULL), *second = symbol_address("second", NULL);
    swv_code_desc last = {sizeof last, first > second ? first : second, .length = 1};
    swv_code *code;
    assert_int_equal(swv_code_register(&last, &code), 0);
    swv_object_desc desc = by_section();
    assert_int_equal(swv_object_register(&desc, NULL), -EEXIST);
    assert_int_equal(swv_code_unregister(code), 0);
    assert_string_equal(named_frames(), "");

    desc.publish = SWV_PUBLISH_LIBGCC;
    assert_int_equal(swv_object_register(&desc, NULL), -EINVAL);
    assert_int_equal(swv_object_register(NULL, NULL), -EINVAL);
    desc = by_section();
    desc.length /= 2;
    assert_int_equal(swv_object_register(&desc, NULL), -ENOEXEC);
    desc = by_section();
    jit.object.bytes[offsetof(Elf64_Ehdr, e_machine)] ^= 1;
    assert_int_equal(swv_object_register(&desc, NULL), -ENOEXEC);
    unload_object();
}

static void a_damaged_object_is_refused_or_can_be_unregistered(void **state)
{
    (void)state;
    load_object("gcc -O2 -g -ffunction-sections -DLINKAGE=");
    size_t size = jit.object.size;
    char *damaged = malloc(size);
    uint64_t seed = 1;
    int rounds = EMULATED ? 200 : 3000, accepted = 0;
    for (int round = 0; round < rounds; round++) {
        memcpy(damaged, jit.object.bytes, size);
        for (int i = 0; i <= round % 8; i++)
            damaged[next_random(&seed) % size] = (char)next_random(&seed);
        swv_object_desc desc = round % 2 ? by_section() : by_symbol();
        desc.bytes = damaged;
        swv_object *object = NULL;
        accepted += swv_object_register(&desc, &object) > 0;
        assert_int_equal(swv_object_unregister(object), 0);
    }
    assert_in_range(accepted, rounds / 2, rounds - 1);
    assert_registers(by_section(), WITH_DWARF);
    free(damaged);
    unload_object();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fixture_test(every_way_of_compiling_gives_names_lines_and_layouts),
        fixture_test(without_dwarf_there_are_names_and_layouts),
        fixture_test(without_unwind_data_the_innermost_function_is_named),
        fixture_test(a_section_with_no_place_is_left_out),
        fixture_test(a_symbol_that_leads_to_other_code_is_refused),
        fixture_test(a_weak_function_may_be_another_modules),
        fixture_test(an_error_registers_nothing),
        fixture_test(a_damaged_object_is_refused_or_can_be_unregistered),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
