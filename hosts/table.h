/* The table of hosts. To add a VM, add a folder and a row. */
#ifndef SWV_HOSTS_TABLE_H
#define SWV_HOSTS_TABLE_H

#include "hosts/host.h"

/*
 * HOST(a struct swvi_host, a struct swvi_naming) is a VM that we read.
 * UNSUPPORTED(name, a symbol that it exports) is a runtime that we only know to be there.
 */
#define SWVI_HOST_TABLE(HOST, UNSUPPORTED)                                               \
    HOST(swvi_luajit_host, swvi_lua_naming)                                              \
    HOST(swvi_puc_host, swvi_lua_naming)                                                 \
    HOST(swvi_python_host, swvi_python_naming)                                           \
    HOST(swvi_v8_host, swvi_v8_naming)                                                   \
    UNSUPPORTED("PyPy", "pypy_setup_home")                                               \
    UNSUPPORTED("JavaScript (JavaScriptCore)", "JSGlobalContextCreate")                  \
    UNSUPPORTED("JavaScript (SpiderMonkey)", "_Z11JS_ShutDownv")                         \
    UNSUPPORTED("Java (JVM)", "JNI_CreateJavaVM")                                        \
    UNSUPPORTED("Java (JVM)", "JLI_Launch") /* the launcher, which loads the VM later */ \
    UNSUPPORTED(".NET", "coreclr_initialize")                                            \
    UNSUPPORTED("Mono", "mono_jit_init")                                                 \
    UNSUPPORTED("Ruby", "ruby_init")                                                     \
    UNSUPPORTED("PHP", "zend_execute")                                                   \
    UNSUPPORTED("Perl", "perl_run")                                                      \
    UNSUPPORTED("Erlang (BEAM)", "enif_alloc_env")                                       \
    UNSUPPORTED("Julia", "ijl_gc_collect")                                               \
    UNSUPPORTED("R", "Rf_initialize_R")                                                  \
    UNSUPPORTED("Tcl", "Tcl_CreateInterp")                                               \
    UNSUPPORTED("Guile", "scm_boot_guile")

#define SWVI_DECLARE_HOST(host, naming) \
    extern const struct swvi_host host; \
    extern const struct swvi_naming naming;
#define SWVI_SKIP_ROW(first, second)

SWVI_HOST_TABLE(SWVI_DECLARE_HOST, SWVI_SKIP_ROW)

/* Every row, in the core. An unsupported runtime has only a name and a landmark. */
extern const struct swvi_host *const swvi_hosts[];
extern const size_t swvi_host_count;

/* In the stackweave library: the naming part of the VM that a frame's `vm` names, or NULL. */
const struct swvi_naming *swvi_naming_for(const char *vm);

/* Likewise: whether any host takes a native function of this name for its plumbing. */
bool swvi_is_plumbing(const char *function);

/* Likewise: whether any host takes a file of this name for its VM, with no program around it. */
bool swvi_is_vm_alone(const char *file);

#endif
