/* Calling C through libffi, and being called back. */
#include "toy.h"

static ffi_cif native_type, callback_type;

__attribute__((constructor)) static void describe_types(void)
{
    static ffi_type *arguments[] = {&ffi_type_pointer, &ffi_type_sint64};
    ffi_prep_cif(&native_type, FFI_DEFAULT_ABI, 2, &ffi_type_sint64, arguments);
    ffi_prep_cif(&callback_type, FFI_DEFAULT_ABI, 1, &ffi_type_sint64, arguments + 1);
}

static void called_back(ffi_cif *type, void *result, void **arguments, void *function)
{
    (void)type;
    *(int64_t *)result = toy_call(function, *(int64_t *)arguments[0]);
}

bool toy_make_callback(struct toy_function *function)
{
    void *code = NULL;
    function->closure = ffi_closure_alloc(sizeof *function->closure, &code);
    function->callback = (toy_callback *)code;
    return function->closure && ffi_prep_closure_loc(function->closure, &callback_type, called_back,
                                                     function, code) == FFI_OK;
}

int64_t toy_call_foreign(const struct toy_op *op, int64_t x)
{
    int64_t result;
    void *arguments[] = {&op->function->callback, &x};
    ffi_call(&native_type, FFI_FN(op->native->function), &result, arguments);
    return result;
}
