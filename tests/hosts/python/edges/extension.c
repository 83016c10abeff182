/*
 * An extension module for every version that has the GIL. It is stripped, so only its tables name
 * its functions. Most of them call their argument.
 */
#define Py_LIMITED_API 0x030a0000
#include <Python.h>

#define KEPT __attribute__((noinline))

/* Each has a count of its own, so that no two are merged, and none ends with a jump. */
#define CALLER(name)                                               \
    static KEPT PyObject *name(PyObject *self, PyObject *function) \
    {                                                              \
        static volatile int calls;                                 \
        (void)self;                                                \
        PyObject *result = PyObject_CallNoArgs(function);          \
        calls++;                                                   \
        return result;                                             \
    }

CALLER(plain)
CALLER(aliased)
CALLER(shared)
CALLER(many_named)
CALLER(method)
CALLER(add)
CALLER(body)
CALLER(common_body)
CALLER(called_body)

#define JUMPER(name, target)                                  \
    static PyObject *name(PyObject *self, PyObject *function) \
    {                                                         \
        static volatile int calls;                            \
        calls++;                                              \
        return target(self, function);                        \
    }

JUMPER(jumps, body)
JUMPER(jumps_left, common_body)
JUMPER(jumps_right, common_body)
JUMPER(jumps_to_called, called_body)

static PyObject *calls_called(PyObject *self, PyObject *function)
{
    static volatile int calls;
    PyObject *result = called_body(self, function);
    calls++;
    return result;
}

static __attribute__((cold, noinline)) void be_rare(void)
{
    static volatile int calls;
    calls++;
}

/* GCC moves the branch into a cold part. */
static PyObject *rarely(PyObject *self, PyObject *function)
{
    (void)self;
    if (PyCallable_Check(function)) {
        be_rare();
        Py_XDECREF(PyObject_CallNoArgs(function));
        be_rare();
    }
    return PyLong_FromLong(PyCallable_Check(Py_None));
}

/* Its unwind data says that its CFA follows from a register that no call preserves. */
static KEPT PyObject *call_unwindably(PyObject *function)
{
    __asm__ volatile(".cfi_remember_state; .cfi_def_cfa 0, 0" ::: "memory");
    PyObject *result = PyObject_CallNoArgs(function);
    __asm__ volatile(".cfi_restore_state" ::: "memory");
    return result;
}

static PyObject *opaque(PyObject *self, PyObject *function)
{
    static volatile int calls;
    (void)self;
    PyObject *result = call_unwindably(function);
    calls++;
    return result;
}

static void (*hook)(void);
static volatile int hook_calls;

static PyObject *set_hook(PyObject *self, PyObject *address)
{
    (void)self;
    hook = (void (*)(void))PyLong_AsVoidPtr(address);
    Py_RETURN_NONE;
}

/* Calls the hook with no Python in between, if the argument is true. */
static PyObject *hook_if(PyObject *self, PyObject *condition)
{
    (void)self;
    if (condition == Py_True)
        hook();
    Py_RETURN_NONE;
}

static int traverse(PyObject *self, visitproc visit, void *user)
{
    if (hook)
        hook();
    hook_calls++;
    return visit((PyObject *)Py_TYPE(self), user);
}

static PyObject *crash(PyObject *self, PyObject *address)
{
    (void)self;
    *(volatile int *)PyLong_AsVoidPtr(address) = 1;
    Py_RETURN_NONE;
}

/* clang-format off */
#define ENTRY(name, function) {name, function, METH_O, NULL}

static PyMethodDef left_methods[] = {ENTRY("method", method), ENTRY("shared", shared), {0}};
static PyMethodDef right_methods[] = {ENTRY("shared", shared), {0}};
static PyType_Slot left_slots[] = {{Py_tp_methods, left_methods}, {Py_nb_add, add}, {0}};
static PyType_Slot right_slots[] = {{Py_tp_methods, right_methods}, {Py_tp_traverse, traverse}, {0}};
static PyType_Spec specs[] = {{"extension.Left", 0, 0, Py_TPFLAGS_DEFAULT, left_slots},
                              {"extension.Right", 0, 0, Py_TPFLAGS_HAVE_GC, right_slots}};

static PyMethodDef functions[] = {
    ENTRY("plain", plain), ENTRY("alias_a", aliased), ENTRY("alias_b", aliased),
    ENTRY("a", many_named), ENTRY("b", many_named), ENTRY("c", many_named), ENTRY("d", many_named),
    ENTRY("jumps", jumps), ENTRY("jumps_left", jumps_left), ENTRY("jumps_right", jumps_right),
    ENTRY("jumps_to_called", jumps_to_called), ENTRY("calls_called", calls_called),
    ENTRY("rarely", rarely), ENTRY("opaque", opaque), ENTRY("set_hook", set_hook),
    ENTRY("hook_if", hook_if), ENTRY("crash", crash), {0}};
/* clang-format on */

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "extension", .m_size = -1,
                                 .m_methods = functions};

PyMODINIT_FUNC PyInit_extension(void);

PyMODINIT_FUNC PyInit_extension(void)
{
    PyObject *module = PyModule_Create(&definition);
    for (size_t i = 0; module && i < sizeof specs / sizeof *specs; i++)
        PyModule_AddObject(module, strchr(specs[i].name, '.') + 1, PyType_FromSpec(&specs[i]));
    return module;
}
