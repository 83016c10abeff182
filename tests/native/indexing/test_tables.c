/*
 * Wherever a library keeps its unwind data, the walk must equal a shadow stack at every
 * instruction, and must owe no frame to a guess. With the argument "extra": other linkers, and real
 * libraries.
 */
#include "tests/native/indexing/odd_files.h"

#include <dlfcn.h>
#include <stdio.h>

#include <stackweave/stackweave.h>

#include "native/indexing/debug_frame.h"
#include "native/supplement.h"
#include "tests/support/step.h"

#define SUBJECT SOURCE_DIR "/tests/native/indexing/subject.c"
#define COMPILE "-O2 -fPIC -c " SUBJECT
#define LINK "gcc -shared -Wl,-z,lazy,--build-id -o lib.so "
#define MAX_DEPTH 64

static struct {
    int depth;
    uintptr_t pcs[MAX_DEPTH], cfas[MAX_DEPTH];
    size_t steps, wrong;
    uintptr_t first_wrong;
    int end;
} shadow;

static void check_step(ucontext_t *context, void *user)
{
    (void)user;
    while (shadow.depth &&
           step_has_left(context, shadow.cfas[shadow.depth - 1], shadow.pcs[shadow.depth - 1]))
        shadow.depth--;
    if ((shadow.pcs[shadow.depth] = step_called_from(context)))
        shadow.cfas[shadow.depth++] = *swvi_context_reg(context, ARCH_SP) + ARCH_CALL_PUSH;
    swv_native_frame frames[MAX_DEPTH];
    int count = swv_unwind(context, frames, MAX_DEPTH);
    bool is_right = count > shadow.depth && frames[count - 1].end == SWV_END_ROOT;
    for (int i = 1; is_right && i <= shadow.depth; i++)
        is_right = frames[i].pc == shadow.pcs[shadow.depth - i] &&
                   frames[i].trust == SWV_TRUST_UNWIND_DATA;
    shadow.steps++;
    if (!is_right && !shadow.wrong++) {
        shadow.first_wrong = frames[0].pc;
        shadow.end = frames[count - 1].end;
    }
}

static void assert_exact(void (*body)(void *))
{
    memset(&shadow, 0, sizeof shadow);
    single_step(body, check_step, NULL);
    Dl_info info;
    if (shadow.wrong && dladdr((void *)shadow.first_wrong, &info))
        fail_msg("%zu of %zu steps are wrong, first at %s+%#zx (%s)", shadow.wrong, shadow.steps,
                 info.dli_fname, shadow.first_wrong - (uintptr_t)info.dli_fbase,
                 swv_end_name(shadow.end));
    assert_int_equal(shadow.wrong, 0);
    assert_true(shadow.steps > 50);
}

static void *load(const char *path)
{
    void *library = dlopen(path, RTLD_LAZY);
    if (!library)
        fail_msg("%s", dlerror());
    return library;
}

static void unload(void *library)
{
    dlclose(library);
    assert_int_equal(swv_modules_index(), 0);
    assert_null(swvi_supplements);
}

static bool is_described(void *library)
{
    uintptr_t function = (uintptr_t)dlsym(library, "subject"), start;
    size_t length;
    return swv_function_range(function + 4, &start, &length) == 0 && start == function;
}

static void assert_exact_at_once(void)
{
    void *library = load("./lib.so");
    assert_exact((void (*)(void *))dlsym(library, "subject"));
    unload(library);
}

static void assert_exact_once_indexed(void)
{
    void *library = load("./lib.so");
    assert_false(is_described(library));
    assert_int_equal(swv_modules_index(), 0);
    assert_true(is_described(library));
    assert_exact((void (*)(void *))dlsym(library, "subject"));
    unload(library);
}

static void assert_never_described(void)
{
    void *library = load("./lib.so");
    assert_int_equal(swv_modules_index(), 0);
    assert_false(is_described(library));
    unload(library);
}

static int compile_subjects(void **state)
{
    if (enter_scratch_folder(state) != 0)
        return -1;
    SHELL("gcc " COMPILE " -o eh.o && gcc " COMPILE " " ONLY_DEBUG_FRAME " -S -o debug.s && "
          "gcc -c debug.s && "
          "gcc " COMPILE " " ONLY_DEBUG_FRAME " -DPAD=72 -o other.o");
    return 0;
}

static void debug_frame_of_each_version(void **state)
{
    (void)state;
    for (int version = 1; version <= 4; version += version == 1 ? 2 : 1) {
        SHELL(LINK "debug.s -Wa,--gdwarf-cie-version=%d", version);
        assert_exact_once_indexed();
    }
}

static void debug_frame_by_clang(void **state)
{
    (void)state;
    if (ON_AARCH64)
        skip_because("there clang 14 describes a prologue only at its end");
    SHELL("clang " COMPILE " " ONLY_DEBUG_FRAME " -o clang.o && " LINK "clang.o");
    assert_exact_once_indexed();
    SHELL("clang " COMPILE " " ONLY_DEBUG_FRAME " -gdwarf64 -o clang.o && " LINK "clang.o && "
          "readelf -x .debug_frame lib.so | grep -q '0x00000000 ffffffff'");
    assert_exact_once_indexed();
}

static void compressed_debug_frame(void **state)
{
    (void)state;
    SHELL(LINK "debug.o -gz=zlib && readelf -SW lib.so | grep -q 'debug_frame.* C '");
    assert_exact_once_indexed();
    SHELL(LINK "debug.o -gz=zlib-gnu && readelf -SW lib.so | grep -q zdebug_frame");
    assert_exact_once_indexed();
    SHELL(LINK "debug.o -Wl,--compress-debug-sections=zstd && readelf -tW lib.so | grep -A3 "
               "debug_frame | grep -q ZSTD");
    assert_exact_once_indexed();
}

#define SPLIT                                                                 \
    " && objcopy --only-keep-debug --compress-debug-sections lib.so lib.dbg " \
    "&& objcopy -g --add-gnu-debuglink=lib.dbg lib.so"

static void debug_frame_in_a_debug_file(void **state)
{
    (void)state;
    SHELL(LINK "debug.o -Wl,--build-id=none" SPLIT);
    assert_exact_once_indexed();
    SHELL(LINK "debug.o -Wl,--build-id=0xabcdef12" SPLIT);
    assert_exact_once_indexed();
    SHELL("mkdir -p root/.build-id/ab && mv lib.dbg root/.build-id/ab/cdef12.debug");
    assert_never_described();
    setenv(DEBUG_DIRS_VARIABLE, "missing:root", 1);
    assert_exact_once_indexed();
    unsetenv(DEBUG_DIRS_VARIABLE);
}

static void a_debug_file_of_another_build_is_not_used(void **state)
{
    (void)state;
    for (int has_id = 0; has_id <= 1; has_id++) {
        const char *id = has_id ? "sha1" : "none";
        SHELL(LINK "other.o -Wl,--build-id=%s" SPLIT " && mv lib.dbg other.dbg && " LINK
                   "debug.o -Wl,--build-id=%s" SPLIT " && mv other.dbg lib.dbg",
              id, id);
        assert_never_described();
    }
}

/* The two builds have the same program headers, and only their code tells them apart. */
static void a_rebuilt_library_gets_no_old_rules(void **state)
{
    (void)state;
    SHELL(LINK "other.o -Wl,--build-id=none && mv lib.so other.so && " LINK
               "debug.o -Wl,--build-id=none");
    void *library = load("./lib.so");
    assert_int_equal(swv_modules_index(), 0);
    const struct swvi_fde_index *index = &swvi_supplements->debug_frame;
    size_t count = index->count, length, described = 0;
    dlclose(library);
    SHELL("mv other.so lib.so");
    library = load("./lib.so");
    for (uintptr_t i = 0, start; i < count; i++)
        described +=
            swv_function_range(index->base + index->entries[i].start, &start, &length) == 0;
    assert_true(described < count);
    assert_int_equal(swv_modules_index(), 0);
    assert_exact((void (*)(void *))dlsym(library, "subject"));
    unload(library);
}

static void a_library_that_stays_is_not_indexed_again(void **state)
{
    (void)state;
    SHELL(LINK "other.o && mv lib.so other.so && " LINK "debug.o -Wl,--build-id=none");
    void *library = load("./lib.so");
    assert_int_equal(swv_modules_index(), 0);
    const struct swvi_supplement *supplement = swvi_supplements;
    void *other = load("./other.so");
    assert_int_equal(swv_modules_index(), 0);
    dlclose(other);
    assert_int_equal(swv_modules_index(), 0);
    assert_ptr_equal(swvi_supplements, supplement);
    unload(library);
}

static void a_replaced_file_is_not_taken_for_the_loaded_one(void **state)
{
    (void)state;
    if (EMULATED)
        skip_because("the emulator cannot copy a mapping");
    SHELL(LINK "other.o && mv lib.so other.so && " LINK "debug.o");
    void *library = load("./lib.so");
    SHELL("mv other.so lib.so");
    assert_int_equal(swv_modules_index(), 0);
    assert_exact((void (*)(void *))dlsym(library, "subject"));
    unload(library);
}

static void assert_dropped_functions_are_passed_over(const char *linker)
{
    SHELL("gcc " COMPILE " " ONLY_DEBUG_FRAME " -DWITH_DROPPED -o dropped.o && " LINK
          "dropped.o -fuse-ld=%s -Wl,--gc-sections && readelf -wf lib.so | grep -q 'pc=0*\\.\\.'",
          linker);
    assert_exact_once_indexed();
}

static void dropped_functions_describe_nothing(void **state)
{
    (void)state;
    assert_dropped_functions_are_passed_over("bfd");
    assert_dropped_functions_are_passed_over("gold");
}

static void eh_frame_without_a_search_table(void **state)
{
    (void)state;
    SHELL(LINK "eh.o -Wl,--no-eh-frame-hdr");
    assert_exact_once_indexed();
    SHELL(LINK "eh.o");
    omit_search_table("lib.so");
    assert_exact_once_indexed();
    drop_section_headers("lib.so");
    assert_exact_once_indexed();
}

static void eh_frame_in_another_segment(void **state)
{
    (void)state;
    SHELL("echo '.section .eh_frame,\"aw\"; .section .note.GNU-stack' > writable.s && " LINK
          "eh.o writable.s && readelf -SW lib.so | grep -q 'eh_frame .* WA '");
    assert_exact_at_once();
}

static void program_headers_anywhere(void **state)
{
    (void)state;
    SHELL(LINK "eh.o");
    move_program_headers("lib.so");
    assert_exact_at_once();
    SHELL(LINK "debug.o");
    move_program_headers("lib.so");
    assert_exact_once_indexed();
}

static void a_register_after_an_expression(void **state)
{
    (void)state;
    if (ON_AARCH64)
        skip_because("its subject is x86-64 code");
    SHELL("gcc " COMPILE " -DWITH_EXPRESSION -o expression.o && " LINK "expression.o");
    assert_exact_at_once();
}

static void assert_stubs_are_exact(const char *options)
{
    SHELL(LINK "eh.o %s", options);
    assert_exact_at_once();
    if (ON_AARCH64)
        return;
    SHELL(LINK "eh.o %s -Wl,-z,ibtplt 2>&1", options);
    assert_exact_at_once();
}

static void stubs_without_unwind_data(void **state)
{
    (void)state;
    /* There the linker never describes its stubs, and lacks this option. */
    assert_stubs_are_exact(ON_AARCH64 ? "" : "-Wl,--no-ld-generated-unwind-info");
}

static void whole_programs_need_no_call(void **state)
{
    (void)state;
    if (SANITIZED)
        skip_because("a sanitizer cannot be linked statically");
    SHELL(EMULATOR " " TEST_BIN_DIR "/described-pie && " EMULATOR " " TEST_BIN_DIR
                   "/described-static && " EMULATOR " " TEST_BIN_DIR "/described-static-pie");
}

static void other_linkers(void **state)
{
    (void)state;
    assert_stubs_are_exact("-fuse-ld=lld");
    assert_stubs_are_exact("-fuse-ld=mold");
    SHELL(LINK "eh.o -fuse-ld=lld -Wl,-z,force-ibt");
    assert_exact_at_once();
    assert_dropped_functions_are_passed_over("lld");
    assert_dropped_functions_are_passed_over("mold");
}

static void (*hash_buffer)(int algorithm, void *digest, const void *bytes, size_t size);
static int (*encrypt_buffer)(void *cipher, void *to, size_t room, const void *from, size_t size);
static void *cipher;
static int algorithm;
static char block[512];

static void hash_block(void *unused)
{
    (void)unused;
    char digest[64];
    hash_buffer(algorithm, digest, block, 200);
}

static void encrypt_block(void *unused)
{
    (void)unused;
    encrypt_buffer(cipher, block, sizeof block, NULL, 0);
}

static void libgcrypt_is_exact(void **state)
{
    (void)state;
    enum {
        SHA1 = 2,
        SHA256 = 8,
        SHA512 = 10,
        CHACHA20 = 316,
        STREAM_MODE = 4
    };
    void *library = load("libgcrypt.so.20");
    ((const char *(*)(const char *))dlsym(library, "gcry_check_version"))(NULL);
    hash_buffer = dlsym(library, "gcry_md_hash_buffer");
    static const int hashes[] = {SHA1, SHA256, SHA512};
    for (size_t i = 0; i < ARRAY_LENGTH(hashes); i++) {
        algorithm = hashes[i];
        assert_exact(hash_block);
    }
    int (*open_cipher)(void **, int, int, unsigned) = dlsym(library, "gcry_cipher_open");
    int (*set_key)(void *, const void *, size_t) = dlsym(library, "gcry_cipher_setkey");
    encrypt_buffer = dlsym(library, "gcry_cipher_encrypt");
    assert_int_equal(open_cipher(&cipher, CHACHA20, STREAM_MODE, 0), 0);
    assert_int_equal(set_key(cipher, block, 32), 0);
    assert_exact(encrypt_block);
}

struct transfer {
    void *context, *data;
};

static struct transfer (*jump_fcontext)(void *to, void *data);
static swv_native_frame fiber_frames[8];
static int fiber_depth;

static REAL_FRAME void run_fiber(struct transfer from)
{
    fiber_depth = swv_unwind(NULL, fiber_frames, ARRAY_LENGTH(fiber_frames));
    jump_fcontext(from.context, NULL);
}

static void a_boost_fiber_has_a_root(void **state)
{
    (void)state;
    static char stack[64 * 1024];
    memset(stack, 0x41, sizeof stack);
    void *library = load("libboost_context.so");
    void *(*make)(void *, size_t, void (*)(struct transfer)) = dlsym(library, "make_fcontext");
    jump_fcontext = dlsym(library, "jump_fcontext");
    jump_fcontext(make(stack + sizeof stack, sizeof stack, run_fiber), NULL);
    assert_int_equal(fiber_depth, 2);
    assert_in_range(fiber_frames[1].pc, (uintptr_t)make, (uintptr_t)make + 256);
    assert_int_equal(fiber_frames[1].end, SWV_END_ROOT);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(debug_frame_of_each_version),
        cmocka_unit_test(debug_frame_by_clang),
        cmocka_unit_test(compressed_debug_frame),
        cmocka_unit_test(debug_frame_in_a_debug_file),
        cmocka_unit_test(a_debug_file_of_another_build_is_not_used),
        cmocka_unit_test(a_rebuilt_library_gets_no_old_rules),
        cmocka_unit_test(a_library_that_stays_is_not_indexed_again),
        cmocka_unit_test(a_replaced_file_is_not_taken_for_the_loaded_one),
        cmocka_unit_test(dropped_functions_describe_nothing),
        cmocka_unit_test(eh_frame_without_a_search_table),
        cmocka_unit_test(eh_frame_in_another_segment),
        cmocka_unit_test(program_headers_anywhere),
        cmocka_unit_test(a_register_after_an_expression),
        cmocka_unit_test(stubs_without_unwind_data),
        cmocka_unit_test(whole_programs_need_no_call),
    };
    const struct CMUnitTest extra[] = {
        cmocka_unit_test(other_linkers),
        cmocka_unit_test(libgcrypt_is_exact),
        cmocka_unit_test(a_boost_fiber_has_a_root),
    };
    if (argc > 1 && strcmp(argv[1], "extra") == 0)
        return cmocka_run_group_tests(extra, compile_subjects, leave_scratch_folder);
    return cmocka_run_group_tests(tests, compile_subjects, leave_scratch_folder);
}
