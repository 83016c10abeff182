/* Builds of LuaJIT that come and go, or that cannot be proved. It links no LuaJIT. */
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <stackweave/lua.h>

#include "tests/hosts/calibrated.h"

static int vm_frames, end;

/* Copies the library, with a byte flipped at some distance from where a pattern is. */
static void write_variant(const char *path, const char *pattern, size_t length, size_t distance,
                          char flipped)
{
    size_t size;
    char *bytes = read_file(LUAJIT_LIBRARY, &size), *at = memmem(bytes, size, pattern, length);
    assert_non_null(at);
    at[distance] = (char)(at[distance] ^ flipped);
    write_file(path, bytes, size);
    free(bytes);
}

static int count_vm_frames(void *state)
{
    static char buffer[SWV_CAPTURE_BYTES(64)];
    const swv_stack *stack;
    (void)state;
    assert_true(swv_capture(NULL, NULL, buffer, sizeof buffer, &stack) > 0);
    vm_frames = 0;
    end = stack->end;
    for (const swv_frame *frame = NULL; (frame = swv_stack_next(stack, frame));)
        vm_frames += frame->vm || frame->flags & SWV_FRAME_VM_INTERNAL;
    return 0;
}

static void capture_inside(void *library)
{
    void *state = ((void *(*)(void))dlsym(library, "luaL_newstate"))();
    vm_frames = -1;
    ((int (*)(void *, int (*)(void *), void *))dlsym(library, "lua_cpcall"))(state, count_vm_frames,
                                                                             NULL);
    ((void (*)(void *))dlsym(library, "lua_close"))(state);
    assert_int_equal(end, SWV_END_ROOT);
}

static uintptr_t bias_of(void *library)
{
    struct link_map *map;
    assert_non_null(library);
    assert_int_equal(dlinfo(library, RTLD_DI_LINKMAP, &map), 0);
    return map->l_addr;
}

static void a_replaced_module_gives_no_frames(void **state)
{
    (void)state;
    static struct swvi_calibrator calibrator; /* static, since a skip leaves this function early */
    calibrator = examined(LUAJIT_LIBRARY);
    const struct swvi_calibration *calibration = calibrator.vms[0].calibration;
    assert_non_null(calibration);
    /* The header of the build ID's note. */
    write_variant("other.so", "\x03\0\0\0GNU\0", 8, 8, 1);

    void *library = dlopen(LUAJIT_LIBRARY, RTLD_NOW);
    uintptr_t bias = bias_of(library);
    assert_int_equal(adopt(calibration, bias), 0);
    assert_int_equal(adopt(calibration, bias), -EEXIST);
    capture_inside(library);
    assert_true(vm_frames > 0);
    dlclose(library);

    library = dlopen("./other.so", RTLD_NOW);
    if (bias_of(library) != bias)
        skip_because("the loader chose another address");
    capture_inside(library);
    assert_int_equal(vm_frames, 0);
    dlclose(library);
}

static void unknown_code_is_refused_with_the_reason(void **state)
{
    (void)state;
#ifdef __aarch64__
    /* cmn in place of the "cmp w3, #0" with which the helper for remainders tests a sign. */
    write_variant("odd.so", "\x03\x00\x01\x4a\x7f\x00\x00\x71", 8, 7, 0x40);
#else
    /* The other encoding of the "xor ecx, ecx" before cpuid. */
    write_variant("odd.so", "\x53\x31\xc9\x0f\xa2", 5, 1, 2);
#endif
    void *library = dlopen("./odd.so", RTLD_NOW);
    swv_lua_status status = {.size = sizeof status};
    assert_int_equal(swv_lua_attach(&status), -ENOTSUP);
    assert_contains(status.reason, "could not find the interpreter's helpers");
    capture_inside(library);
    assert_int_equal(vm_frames, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(unknown_code_is_refused_with_the_reason),
        cmocka_unit_test(a_replaced_module_gives_no_frames),
    };
    return cmocka_run_group_tests(tests, enter_scratch_folder, leave_scratch_folder);
}
