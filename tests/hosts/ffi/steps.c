/* ffi_call and closures at every instruction, against a shadow stack kept from calls and returns.
 */
#include <ffi.h>
#include <string.h>

#include <stackweave/stackweave.h>

#include "tests/support/step.h"
#include "tests/support/test.h"

#define MAX_DEPTH 128

/*
 * Debian's libffi is built without static trampolines, so here is one, with the landing that
 * follows it and no unwind data. It leads on to a real closure's own trampoline.
 */
__attribute__((used)) static void *static_target;
void static_trampoline(void);

/* clang-format off */
#include ARCH_HEADER(tests/hosts/ffi, trampoline.h)
/* clang-format on */

static bool through_static_trampoline;

struct wide {
    long a, b, c;
};

static ffi_type wide_type = {
    .type = FFI_TYPE_STRUCT,
    .elements = (ffi_type *[]){&ffi_type_slong, &ffi_type_slong, &ffi_type_slong, NULL}};

struct scene {
    ffi_cif cif;
    ffi_type *types[9];
    void *values[9];
    struct wide result;
    void *code;
    bool named;

    uintptr_t shadow[MAX_DEPTH];
    int depth, base_count, handler_depth;
    size_t checked, wrong, in_trampoline, in_handler;
    uintptr_t first_wrong;
};

REAL_FRAME static void handler(ffi_cif *cif, void *result, void **arguments, void *user)
{
    (void)user;
    memcpy(result, arguments[cif->nargs - 1], cif->rtype->size);
}

/* C, ffi_call, the trampoline, libffi's closure entry, and the handler. */
REAL_FRAME static void body(void *user)
{
    struct scene *scene = user;
    ffi_call(&scene->cif, FFI_FN(scene->code), &scene->result, scene->values);
}

static void follow(struct scene *scene, uintptr_t pc, uintptr_t called_from)
{
    if (called_from)
        scene->shadow[scene->depth++] = called_from;
    else if (pc == scene->shadow[scene->depth - 1])
        scene->depth--;
    if (pc == (uintptr_t)handler)
        scene->handler_depth = scene->depth;
    if (scene->depth < scene->handler_depth)
        scene->handler_depth = 0;
}

static bool walk_is_exact(const struct scene *scene, const swv_native_frame *frames, int count)
{
    if (count != scene->base_count + scene->depth || frames[count - 1].end != SWV_END_ROOT)
        return false;
    for (int i = 1; i <= scene->depth; i++)
        if (frames[i].pc != scene->shadow[scene->depth - i] ||
            (frames[i].trust != SWV_TRUST_UNWIND_DATA && frames[i].trust != SWV_TRUST_REGISTERED))
            return false;
    return true;
}

/* The name stands just outside the handler's frame, and never without the dispatcher. */
static bool name_is_right(struct scene *scene, const ucontext_t *context)
{
    static char buffer[SWV_CAPTURE_BYTES(MAX_DEPTH)];
    const swv_stack *stack;
    if (swv_capture(context, NULL, buffer, sizeof buffer, &stack) < 0)
        return false;
    int names = 0;
    const swv_frame *inner = NULL;
    for (const swv_frame *frame = NULL; (frame = swv_stack_next(stack, frame)); inner = frame) {
        bool is_stub = !inner && (frame->flags & SWV_FRAME_PHYSICAL) &&
                       swv_stack_next(stack, frame)->trust == SWV_TRUST_REGISTERED;
        if (is_stub != (frame->name && strcmp(frame->name, "ffi_trampoline") == 0))
            return false;
        if (is_stub || !frame->name)
            continue;
        names++;
        if (strcmp(frame->name, "on_event") != 0 ||
            swv_stack_next(stack, frame)->function_start != (uintptr_t)swv_ffi_dispatch ||
            (inner ? inner->function_start != (uintptr_t)handler : scene->handler_depth))
            return false;
    }
    return scene->handler_depth ? names == scene->named : names <= scene->named;
}

static void check_step(ucontext_t *context, void *user)
{
    struct scene *scene = user;
    uintptr_t pc = *swvi_context_pc(context);
    swv_native_frame frames[MAX_DEPTH];
    int count = swv_unwind(context, frames, MAX_DEPTH);
    if (pc == (uintptr_t)body) {
        scene->base_count = count - 1;
        scene->shadow[scene->depth++] = step_called_from(context);
    } else if (scene->depth) {
        follow(scene, pc, step_called_from(context));
    }
    if (!scene->depth)
        return;
    scene->checked++;
    scene->in_trampoline += count > 1 && frames[1].trust == SWV_TRUST_REGISTERED;
    scene->in_handler += scene->handler_depth != 0;
    if ((!walk_is_exact(scene, frames, count) || !name_is_right(scene, context)) && !scene->wrong++)
        scene->first_wrong = pc;
}

/* Nine arguments, so that some go on the stack. The closure returns the last. */
static void step_through(ffi_type *type, const void *value, bool named)
{
    struct scene scene = {.named = named};
    for (size_t i = 0; i < ARRAY_LENGTH(scene.types); i++) {
        scene.types[i] = type;
        scene.values[i] = (void *)value;
    }
    assert_int_equal(ffi_prep_cif(&scene.cif, FFI_DEFAULT_ABI, 9, type, scene.types), FFI_OK);
    ffi_closure *closure = ffi_closure_alloc(sizeof *closure, &scene.code);
    swv_ffi_name *name = NULL;
    assert_int_equal(named ? swv_ffi_name_create("on_event", FFI_FN(handler), NULL, &name)
                           : swv_ffi_attach(),
                     0);
    assert_int_equal(ffi_prep_closure_loc(closure, &scene.cif, named ? SWV_FFI_DISPATCH : handler,
                                          name, scene.code),
                     FFI_OK);
    static_target = scene.code;
    if (through_static_trampoline)
        scene.code = (void *)static_trampoline;

    single_step(body, check_step, &scene);
    if (scene.wrong)
        fail_msg("%zu of %zu steps are wrong, first at ffi_call%+td (trampoline%+td)", scene.wrong,
                 scene.checked, (ptrdiff_t)(scene.first_wrong - (uintptr_t)ffi_call),
                 (ptrdiff_t)(scene.first_wrong - (uintptr_t)scene.code));
    assert_memory_equal(&scene.result, value, type->size);
    assert_int_equal(scene.depth, 0);
    assert_true(scene.checked > 500 && scene.in_handler > 0);
    assert_in_range(scene.in_trampoline - through_static_trampoline * STATIC_STEPS, 2,
                    STATIC_STEPS);
    ffi_closure_free(closure);
    swv_ffi_name_destroy(name);
}

static void step_through_each_type(bool named)
{
    step_through(&ffi_type_slong, &(long){-7}, named);
    step_through(&ffi_type_double, &(double){2.5}, named);
    step_through(&wide_type, &(struct wide){1, 2, 3}, named);
}

static void plain_closures_are_exact(void **state)
{
    (void)state;
    step_through_each_type(false);
}

static void named_closures_are_exact(void **state)
{
    (void)state;
    step_through_each_type(true);
}

static void static_trampolines_are_exact(void **state)
{
    (void)state;
    through_static_trampoline = true;
    step_through_each_type(true);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(plain_closures_are_exact),
        cmocka_unit_test(named_closures_are_exact),
        cmocka_unit_test(static_trampolines_are_exact),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
