/* Which VMs a program holds, and what its user can do about those that are not read. */
#include <argz.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "cli/calibrator.h"
#include "cli/doctor/checks.h"
#include "cli/doctor/say.h"
#include "hosts/table.h"

static void advise(const char *sentences)
{
    if (sentences)
        swvi_doctor_say(ADVICE, "%s", sentences);
}

/* `path` is that of the binary. It may be NULL unless the VM is only suspected. */
static void report_vm(const struct swvi_finding *vm, char *path)
{
    const struct swvi_host *host = swvi_hosts[vm->host];
    const char *in = *vm->file ? " in " : "";
    if (vm->result == 0) {
        swvi_doctor_say(GOOD, "%s is recognised%s%s", vm->name, in, vm->file);
    } else if (vm->result == -ENOSYS) {
        swvi_doctor_say(LIMITED, "%s%s%s is not supported, so only its native frames show",
                        vm->name, in, vm->file);
        advise("If it can write a perf map or a jitdump, turn that on, and its compiled code is "
               "named. other-jits.md in the manual has the switches.");
    } else if (vm->result == -ENODATA && path) {
        swvi_doctor_say(BAD, "%s%s%s is present but unread: %s", vm->name, in, vm->file,
                        vm->reason);
        advise("Native frames still show. With its debug file, the script's frames do too.");
        swvi_doctor_advise_on_debug_files((struct swvi_paths){path, strlen(path) + 1});
        advise(host->if_suspected);
        advise("If the program attaches it itself, which doctor cannot see, record reads it.");
    } else {
        swvi_doctor_say(BAD, "%s%s%s is refused: %s", vm->name, in, vm->file, vm->reason);
        advise(
            "You can still record it: native frames show, with the VM's own functions among them.");
        advise(host->if_refused);
    }
}

/* Returns how many VMs it reported, or 1 if it could not look. */
static size_t report_vms_in(char *path)
{
    struct swvi_calibrator calibrator;
    int error = swvi_calibrator_start_thorough(&calibrator, path, 0);
    swvi_calibrator_wait(&calibrator);
    size_t count = calibrator.count;
    for (size_t i = 0; i < count; i++)
        report_vm(&calibrator.vms[i].finding, path);
    swvi_calibrator_release(&calibrator);
    if (error)
        swvi_doctor_say(BAD, "cannot look for a VM in %s: %s", path, strerror(-error));
    return error ? 1 : count;
}

/* `file` is "" for the executable. */
static bool has_vm_in(const struct swvi_first_vms *first, const char *file)
{
    for (size_t i = 0; first && i < first->count; i++)
        if (strncmp(file, first->found[i].file, sizeof first->found[i].file - 1) == 0)
            return true;
    return false;
}

/* The agent has looked only at some symbols, so the files in which it found no VM are examined. */
void swvi_doctor_check_vms(const struct swvi_first_vms *first, struct swvi_paths binaries)
{
    size_t count = first ? first->count : 0;
    puts("VM");
    for (size_t i = 0; i < count; i++)
        report_vm(&first->found[i], NULL);
    for (char *path = NULL; (path = argz_next(binaries.text, binaries.size, path));)
        if (!has_vm_in(first, path == binaries.text ? "" : basename(path)))
            count += report_vms_in(path);
    if (count)
        return;
    if (!first) {
        swvi_doctor_say(LIMITED, "it holds no VM that we know");
        return;
    }
    swvi_doctor_say(LIMITED,
                    "no VM that we know is loaded at the start; VMs that register themselves "
                    "still show");
    advise("One that is loaded later is found then; try doctor on its library.");
}
