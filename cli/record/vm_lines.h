/* The summary's lines on what became of each VM. */
#ifndef SWV_CLI_RECORD_VM_LINES_H
#define SWV_CLI_RECORD_VM_LINES_H

#include "cli/record/notes.h"
#include "hosts/calibration.h"

struct swvi_vm_lines {
    struct swvi_writer *writer;
    struct swvi_notes notes;
};

/* A result of -ESRCH says that the process ended before the VM could be attached. */
void swvi_vm_lines_say(struct swvi_vm_lines *lines, const char *process,
                       const struct swvi_finding *finding);

/* Whether that has been said of a process of this name. */
bool swvi_vm_lines_hold(const struct swvi_vm_lines *lines, const char *process,
                        const struct swvi_finding *finding);

/* Whether a line is about a process of this name, or may be. */
bool swvi_vm_line_is_about(const char *text, const char *process);

/* Extends what has been said of this process's unsupported VMs. */
void swvi_vm_lines_say_code_is_named(struct swvi_vm_lines *lines, const char *process);

void swvi_vm_lines_say_unsearched(struct swvi_vm_lines *lines, const char *path, int error);

#endif
