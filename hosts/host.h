/*
 * A host is the code that teaches stackweave one VM without any help from that VM. It lives in a
 * folder of its own and has one row in hosts/table.h. Nothing outside hosts/ knows which VMs there
 * are. A host has four parts, which run at different times and often in different processes.
 *
 * Recognise. The host is shown a binary (an executable or a shared object) and says whether the VM
 * is in it, from the symbols that it defines. Data symbols count as well as functions. Every module
 * of every process is shown to every host, so this part must be cheap.
 *
 * Calibrate. The host works out all that it must know about this build of the VM, such as the
 * offsets of fields and the extent of the interpreter loop, and checks it. It yields plain data of
 * any size, or a refusal with the reason. The data holds no pointers, and its addresses are those
 * of the file, so it is good wherever that build is loaded. One host may run a script in a private
 * instance of the VM and watch what happens; another may only read tables in the file. For a VM
 * that is loaded late, this part runs in a separate process, since the program is in no state to
 * do it, and the data is then copied into the program.
 *
 * Walk. Given that data and the place where the module is loaded, the host describes the VM as any
 * embedder would describe its own to swv_vm_register: code ranges, and callbacks that place the
 * VM's frames among the native ones. All of this runs in signal handlers, and uses only
 * <stackweave/vm.h>. The callbacks give no answer once another module has taken the VM's place;
 * the host need not check for that.
 *
 * Name. Outside the handler, and often after the program has ended, the host helps to turn frames
 * into what people read: it finds the function definitions in a script's text, and says which of
 * the VM's native functions are built in or plumbing. This part is linked into the stackweave
 * library and not into the core, so it has a struct of its own.
 *
 * The three answers "not mine", "mine" and "mine, but refused" are kept apart throughout, so that
 * a VM which is present but unread is always reported.
 */
#ifndef SWV_HOSTS_HOST_H
#define SWV_HOSTS_HOST_H

#include <stackweave/vm.h>

#include "hosts/binary.h"
#include "hosts/file_data.h"

#define SWVI_VM_NAME_BYTES 48
#define SWVI_REASON_BYTES 200

/* What calibration yields. It comes zeroed, but for `name`, which comes as the host's. */
struct swvi_learned {
    char name[SWVI_VM_NAME_BYTES];  /* with the version, once that is known: "Lua 5.4" */
    char reason[SWVI_REASON_BYTES]; /* of a refusal, as a clause about the VM: "it has no ..." */
    void *data;                     /* from malloc; the caller frees it, also after a refusal */
    size_t size;
};

/* A calibrated VM in this process. It lasts for as long as the VM is registered. */
struct swvi_instance {
    uintptr_t bias; /* of its module: add this to the addresses in the data */
    uint64_t data[];
};

struct swvi_host {
    const char *name;

    /*
     * A function that every build of the VM has. Its code tells builds apart where they have no
     * build ID.
     */
    const char *landmark;

    /* It may call into the VM only if binary->runnable, and must give an answer either way. */
    bool (*recognise)(const struct swvi_binary *binary);

    /* Whether calibrate needs a runnable binary. If not, a late VM's file is read but never run. */
    bool runs_vm;

    /* Returns 0, -ENOTSUP (with the reason) or -ENOMEM. */
    int (*calibrate)(const struct swvi_binary *binary, struct swvi_learned *learned);

    /*
     * Sets the name, range_count, walk and layout of `desc`, and fills in at least one of
     * `ranges`. The callbacks get the instance as their `user`. The data has `size` bytes and has
     * come from another process, so return false unless its counts and indexes are within bounds.
     * Signal-safe.
     */
    bool (*describe)(const struct swvi_instance *instance, size_t size, swv_vm_desc *desc,
                     swv_vm_range ranges[SWV_MAX_VM_RANGES]);

    /*
     * Optional, for a binary in which no host has recognised a VM: the name of one that is in it by
     * signs other than symbols, or NULL. It may be slow, and is never called in the program.
     */
    const char *(*suspect)(const struct swvi_binary *binary);

    /*
     * Sentences, or NULL: what the program's user can do about a refusal, and what its author can
     * do about a VM that is only suspected.
     */
    const char *if_refused, *if_suspected;
};

/*
 * A function as a script's text defines it. A frame can be that function only if it has the same
 * first line, and its evidence holds all of the `required` bits and none but `allowed` ones.
 */
struct swvi_script_function {
    int32_t first_line;
    swv_evidence required, allowed;
    const char *name;   /* not ended by a NUL, and valid only during the call */
    size_t name_length; /* 0 if the function has no name */
};

typedef void swvi_script_function_fn(const struct swvi_script_function *function, void *user);

/* A C function by its address in the file, and the name that scripts know it by. */
typedef void swvi_builtin_fn(uint64_t entry, const char *name, void *user);

/* The part that names. Any of these may be NULL. */
struct swvi_naming {
    /* How the `vm` of its frames begins. */
    const char *vm_prefix;

    /*
     * For a VM whose frames have only a hint of a name (SWV_FRAME_NAME_HINT) and carry evidence:
     * passes on the functions that the text defines, in any order. The text may be any bytes, and a
     * NUL follows it. Returns 0 or -ENOMEM.
     */
    int (*list_functions)(const char *text, size_t size, swvi_script_function_fn *each, void *user);

    /* Whether a native function of this name, on the way into the VM, is the VM's own plumbing. */
    bool (*is_plumbing)(const char *function);

    /* Whether the walk gives this name to several C functions, which scripts know as one. */
    bool (*names_several)(const char *name);

    /*
     * Whether a file of this name holds the VM and no program around it. Reports then fold the
     * functions of it that have no name.
     */
    bool (*is_vm_alone)(const char *file);

    /*
     * The last two go together, and with is_plumbing and is_vm_alone. They are for a VM whose C
     * functions stand in static tables, so that its walk need neither name nor fold them. Any
     * function of the VM's own file that only leads to a script, a built-in function or an
     * extension is then plumbing.
     *
     * is_interface: whether a symbol is of the VM's C interface. A binary that defines or imports
     * one is shown to list_builtins, which passes on each function once, and returns 0 or -ENOMEM.
     */
    bool (*is_interface)(const char *symbol);
    int (*list_builtins)(const struct swvi_file_data *data, swvi_builtin_fn *each, void *user);
};

#endif
