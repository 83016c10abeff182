/* The files that may hold a VM. Each is examined once, for all processes. */
#ifndef SWV_CLI_RECORD_VM_FILES_H
#define SWV_CLI_RECORD_VM_FILES_H

#include <sys/stat.h>

#include "cli/calibrator.h"

struct swvi_vm_file {
    struct swvi_vm_file *next;
    struct stat status;
    bool is_stripped; /* and has no debug file, so only a VM that it exports can be read */
    pid_t owner;      /* with whose rights it is examined; 0 until then */
    int error;        /* that kept the calibrator from starting */
    struct swvi_calibrator calibrator;
};

/* Zero it to begin. */
struct swvi_vm_files {
    struct swvi_vm_file *first;
};

/* NULL, with errno set, if it cannot be had. */
struct swvi_vm_file *swvi_vm_file_at(struct swvi_vm_files *files, const char *path);

/* Starts its calibrator, and forgets what an earlier one found. */
void swvi_vm_file_examine(struct swvi_vm_file *file, const char *path, pid_t owner);

/* Whether any calibrator is running. */
bool swvi_vm_files_are_busy(const struct swvi_vm_files *files);

/* For every child that the recorder has waited for. Returns whether it was a calibrator. */
bool swvi_vm_files_child_ended(struct swvi_vm_files *files, pid_t child);

/* Forgets all but the newest few hundred files, and those that are in use. */
void swvi_vm_files_trim(struct swvi_vm_files *files,
                        bool (*is_in_use)(const struct swvi_vm_file *file, const void *user),
                        const void *user);

void swvi_vm_files_wait(struct swvi_vm_files *files);
void swvi_vm_files_free(struct swvi_vm_files *files);

#endif
