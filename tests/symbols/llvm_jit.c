/* LLVM's own JIT, driven through its C API as a VM would drive it. */
#include <dlfcn.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#include <llvm-c/Core.h>
#include <llvm-c/ExecutionEngine.h>
#include <llvm-c/IRReader.h>
#include <llvm-c/LLJIT.h>
#include <llvm-c/OrcEE.h>

#include <stackweave/object.h>
#include <stackweave/verify.h>

#include "symbols/elf_bytes.h"
#include "tests/symbols/fixture.h"

#define MANY 4000

static struct {
    LLVMOrcLLJITRef llvm;
    LLVMMemoryBufferRef object; /* our copy of what it compiled */
    const swv_stack *stack;
} jit;

static void check(LLVMErrorRef error)
{
    if (error)
        fail_msg("%s", LLVMGetErrorMessage(error));
}

static LLVMErrorRef keep_object(void *user, LLVMMemoryBufferRef *object)
{
    (void)user;
    jit.object = LLVMCreateMemoryBufferWithMemoryRangeCopy(LLVMGetBufferStart(*object),
                                                           LLVMGetBufferSize(*object), "");
    return NULL;
}

static LLVMOrcObjectLayerRef make_linker(void *user, LLVMOrcExecutionSessionRef session,
                                         const char *triple)
{
    (void)user, (void)triple;
    LLVMOrcObjectLayerRef layer =
        LLVMOrcCreateRTDyldObjectLinkingLayerWithSectionMemoryManager(session);
    LLVMOrcRTDyldObjectLinkingLayerRegisterJITEventListener(layer,
                                                            LLVMCreateGDBRegistrationListener());
    return layer;
}

static const void *look_up(const char *name, void *llvm)
{
    LLVMOrcExecutorAddress address = 0;
    LLVMErrorRef error = LLVMOrcLLJITLookup(llvm, &address, name);
    if (error)
        LLVMConsumeError(error);
    return (const void *)address;
}

/* Compiles module.c, by way of the IR that clang makes of it. */
static void compile(const char *flags)
{
    shell(LLVM_BIN "/clang -g %s -emit-llvm -c module.c", flags);
    LLVMOrcLLJITBuilderRef builder = LLVMOrcCreateLLJITBuilder();
    LLVMOrcLLJITBuilderSetObjectLinkingLayerCreator(builder, make_linker, NULL);
    check(LLVMOrcCreateLLJIT(&jit.llvm, builder));
    LLVMOrcObjectTransformLayerSetTransform(LLVMOrcLLJITGetObjTransformLayer(jit.llvm), keep_object,
                                            NULL);
    LLVMOrcThreadSafeContextRef context = LLVMOrcCreateNewThreadSafeContext();
    LLVMMemoryBufferRef bitcode;
    LLVMModuleRef module = NULL;
    char *message;
    if (LLVMCreateMemoryBufferWithContentsOfFile("module.bc", &bitcode, &message) ||
        LLVMParseIRInContext(LLVMOrcThreadSafeContextGetContext(context), bitcode, &module,
                             &message))
        fail_msg("%s", message);
    check(LLVMOrcLLJITAddLLVMIRModule(jit.llvm, LLVMOrcLLJITGetMainJITDylib(jit.llvm),
                                      LLVMOrcCreateNewThreadSafeModule(module, context)));
    LLVMOrcDisposeThreadSafeContext(context);
    assert_non_null(look_up("run", jit.llvm));
}

static void dispose(void)
{
    LLVMDisposeMemoryBuffer(jit.object);
    check(LLVMOrcDisposeLLJIT(jit.llvm));
}

static swv_object_desc as_compiled(void)
{
    return (swv_object_desc){sizeof(swv_object_desc), LLVMGetBufferStart(jit.object),
                             LLVMGetBufferSize(jit.object), .symbol_address = look_up,
                             .user = jit.llvm};
}

/* The same object with the addresses in its headers, as LLVM's listeners get it. */
static swv_object_desc as_listed_for_gdb(void)
{
    const struct {
        uint32_t version, action;
        const struct {
            const void *next, *previous, *bytes;
            uint64_t size;
        } * changed, *first;
    } *list = dlsym(RTLD_DEFAULT, "__jit_debug_descriptor");
    assert_non_null(list->first);
    return (swv_object_desc){sizeof(swv_object_desc), list->first->bytes,
                             .length = list->first->size};
}

static REAL_FRAME int capture(int value)
{
    static char buffer[SWV_CAPTURE_BYTES(MAX_FRAMES)];
    assert_true(swv_capture(NULL, NULL, buffer, sizeof buffer, &jit.stack) > 0);
    return value;
}

static REAL_FRAME void capture_below(const void *function)
{
    ((int (*)(int (*)(int), int))function)(capture, 2);
    assert_int_equal(jit.stack->end, SWV_END_ROOT);
}

static void run_briefly(void *function)
{
    ((int (*)(int (*)(int), int))function)(abs, 2);
}

static const swv_frame *assert_next(const swv_frame *frame, const char *name, int first_line,
                                    int line, uint32_t inlined)
{
    while ((frame = swv_stack_next(jit.stack, frame)) && frame->kind != SWV_KIND_JIT)
        continue;
    if (!frame) {
        fail_msg("the stack ends before %s", name);
        return NULL;
    }
    assert_string_equal(frame->name, name);
    assert_string_equal(basename(frame->source), "module.c");
    assert_int_equal(frame->first_line, first_line);
    assert_int_equal(frame->line, line);
    assert_int_equal(frame->flags & SWV_FRAME_INLINED, inlined);
    return frame;
}

static void assert_registers(swv_object_desc desc)
{
    swv_object *object;
    assert_int_equal(swv_object_register(&desc, &object), 2);
    const void *run = look_up("run", jit.llvm);
    capture_below(run);
    const swv_frame *frame = assert_next(NULL, "visit", 1, 2, SWV_FRAME_INLINED);
    frame = assert_next(frame, "descend", 3, 5, 0);
    frame = assert_next(frame, "descend", 3, 6, 0);
    frame = assert_next(frame, "descend", 3, 6, 0);
    assert_next(frame, "run", 7, 8, 0);
    assert_int_equal(swv_code_verify(run_briefly, (void *)run, NULL), 0);
    assert_int_equal(swv_object_unregister(object), 0);
}

static void a_module_has_names_lines_inlined_calls_and_layouts(void **state)
{
    (void)state;
    write_source("module.c", "INLINE int visit(int (*callee)(int)) {\n"
                             "    return AFTER(callee(1)); }\n"
                             "static REAL int descend(int (*callee)(int), int depth) {\n"
                             "    if (!depth)\n"
                             "        return visit(callee);\n"
                             "    return AFTER(descend(callee, depth - 1)); }\n"
                             "int run(int (*callee)(int), int depth) {\n"
                             "    return AFTER(descend(callee, depth)); }\n");
    static const char *const flags[] = {"-O0", "-O2", "-O2 -fno-asynchronous-unwind-tables"};
    for (size_t i = 0; i < ARRAY_LENGTH(flags); i++) {
        compile(flags[i]);
        assert_registers(as_compiled());
        assert_registers(as_listed_for_gdb());
        dispose();
    }
}

static size_t heap_bytes(void)
{
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

static const char *numbered(int number)
{
    static char name[16];
    snprintf(name, sizeof name, "f%d", number);
    return look_up(name, jit.llvm);
}

static void assert_small(size_t before, const char *how)
{
    size_t bytes = heap_bytes() - before;
    print_message("%d functions %s take %zu KiB\n", MANY, how, bytes >> 10);
    assert_true(bytes < 4U << 20);
}

static void register_one_by_one(swv_object_desc listed, swv_code **codes)
{
    struct elf_bytes image = {0};
    assert_true(elf_bytes_open(&image, (char *)listed.bytes, listed.length));
    Elf64_Shdr section = {0};
    for (size_t i = 1; strcmp(elf_bytes_name(&image, &section), ".eh_frame") != 0; i++) {
        assert_true(i < image.header.e_shnum);
        section = elf_bytes_section(&image, i);
    }
    for (int i = 0; i < MANY; i++) {
        swv_code_desc desc = {sizeof desc,
                              numbered(i),
                              (size_t)(numbered(i + 1) - numbered(i)),
                              "one of many",
                              .eh_frame = (const void *)section.sh_addr,
                              .eh_frame_size = section.sh_size};
        assert_int_equal(swv_code_register(&desc, &codes[i]), 0);
    }
}

static void thousands_of_functions_take_little_memory(void **state)
{
    (void)state;
    FILE *source = fopen("module.c", "w");
    for (int i = 0; i <= MANY; i++)
        fprintf(source, "int f%d(int (*callee)(int), int n) { return callee(n) + %d; }\n", i, i);
    fprintf(source, "void run(void) {}\n");
    assert_int_equal(fclose(source), 0);
    compile("-O0");

    size_t before = heap_bytes();
    swv_object_desc desc = as_compiled();
    swv_object *object;
    assert_int_equal(swv_object_register(&desc, &object), MANY + 2);
    assert_small(before, "in one call");
    capture_below(numbered(2718));
    assert_next(NULL, "f2718", 2719, 2719, 0);
    assert_int_equal(swv_object_unregister(object), 0);

    static swv_code *codes[MANY];
    before = heap_bytes();
    register_one_by_one(as_listed_for_gdb(), codes);
    assert_small(before, "one by one");
    for (int i = 0; i < MANY; i += 97)
        assert_int_equal(swv_code_verify(run_briefly, (void *)numbered(i), NULL), 0);
    for (int i = 0; i < MANY; i++)
        assert_int_equal(swv_code_unregister(codes[i]), 0);
    dispose();
}

int main(void)
{
    LLVMInitializeNativeTarget();
    LLVMInitializeNativeAsmPrinter();
    LLVMInitializeNativeAsmParser();
    const struct CMUnitTest tests[] = {
        fixture_test(a_module_has_names_lines_inlined_calls_and_layouts),
        fixture_test(thousands_of_functions_take_little_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
