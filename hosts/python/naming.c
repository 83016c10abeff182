/* The part that names frames outside the handler. */
#include <string.h>

#include "base/util.h"
#include "hosts/python/builtins.h"
#include "hosts/python/definitions.h"
#include "hosts/python/native.h"
#include "hosts/table.h"

static bool begins_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* The functions that do nothing but pass a call on, in the interpreter and in Cython's modules. */
static bool is_plumbing(const char *function)
{
    /* clang-format off */
    static const char *const prefixes[] = {
        "PyEval_Eval", "_PyEval_Eval", "_PyEval_Vector", "PyObject_Call", "_PyObject_Call",
        "PyObject_Vectorcall", "_PyObject_Vectorcall", "_PyObject_FastCall", "_PyObject_MakeTpCall",
        "PyVectorcall_Call", "_PyVectorcall_Call", "_PyFunction_Vectorcall", "_Py_VectorCall",
        "_Py_BuiltinCall", "_Py_CallBuiltin", "_PyCallMethodDescriptor", "PyIter_Send",
        "cfunction_call", "cfunction_vectorcall", "method_vectorcall", "object_vacall",
        "gen_send_ex", "gen_iternext", "slot_tp_", "py_trampoline_evaluator",
        "__Pyx_PyObject_Call", "__Pyx__PyObject_Call", "__Pyx_PyObject_FastCall",
        "__Pyx_PyFunction_FastCall", "__Pyx_CyFunction_Call", "__Pyx_CyFunction_Vectorcall"};
    /* clang-format on */
    for (size_t i = 0; i < ARRAY_LENGTH(prefixes); i++)
        if (function[0] == prefixes[i][0] && begins_with(function, prefixes[i]))
            return true;
    return false;
}

/* It has a cold part, and may have clones. */
static bool names_several(const char *name)
{
    return strcmp(name, COLLECTOR_NAME) == 0;
}

static bool is_interface(const char *symbol)
{
    symbol += symbol[0] == '_';
    return begins_with(symbol, "Py") &&
           (symbol[2] == '_' || (symbol[2] >= 'A' && symbol[2] <= 'Z'));
}

/* Such as "python", "python3.14t" and "libpython3.11.so.1.0", but not "python_host". */
static bool is_vm_alone(const char *file)
{
    file += begins_with(file, "lib") ? strlen("lib") : 0;
    return begins_with(file, "python") &&
           (!file[strlen("python")] || file[strlen("python")] == '3');
}

const struct swvi_naming swvi_python_naming = {.vm_prefix = "Python",
                                               .list_functions = swvi_python_list_functions,
                                               .is_plumbing = is_plumbing,
                                               .names_several = names_several,
                                               .is_interface = is_interface,
                                               .list_builtins = swvi_python_list_builtins,
                                               .is_vm_alone = is_vm_alone};
