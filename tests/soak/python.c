/* The thread that runs Python. It gets a new thread state for each round. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include <stackweave/stackweave.h>

#include "tests/soak/soak.h"

static void *library, *function;

void python_prepare(void)
{
    library = dlopen(PYTHON_LIBRARY, RTLD_NOW | RTLD_GLOBAL);
    if (!library)
        soak_fail("%s", dlerror());
    REQUIRE(setenv("PYTHONHOME", "/usr", 1) == 0 && setenv("PYTHONPATH", FOLDER, 1) == 0 &&
            setenv("PYTHONDONTWRITEBYTECODE", "1", 1) == 0);
    CALL(library, "Py_InitializeEx", void, int)(0);
    void *module = CALL(library, "PyImport_ImportModule", void *, const char *)("churn");
    REQUIRE(module);
    function =
        CALL(library, "PyObject_GetAttrString", void *, void *, const char *)(module, "run_round");
    REQUIRE(function);
    CALL(library, "PyEval_SaveThread", void *, void)();
    REQUIRE(swv_hosts_attach(NULL) > 0);
}

void python_round(void)
{
    int state = CALL(library, "PyGILState_Ensure", int, void)();
    if (!CALL(library, "PyObject_CallNoArgs", void *, void *)(function)) {
        CALL(library, "PyErr_Print", void, void)();
        soak_fail("churn.py has failed");
    }
    CALL(library, "PyGILState_Release", void, int)(state);
}
