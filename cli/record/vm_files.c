#include "cli/record/vm_files.h"

#include <stdlib.h>
#include <string.h>

#define MOST_KEPT 256

struct swvi_vm_file *swvi_vm_file_at(struct swvi_vm_files *files, const char *path)
{
    struct stat status;
    if (stat(path, &status))
        return NULL;
    struct swvi_vm_file *file = files->first;
    for (; file; file = file->next)
        if (file->status.st_dev == status.st_dev && file->status.st_ino == status.st_ino &&
            memcmp(&file->status.st_ctim, &status.st_ctim, sizeof status.st_ctim) == 0)
            return file;
    file = malloc(sizeof *file);
    if (!file)
        return NULL;
    *file = (struct swvi_vm_file){
        .next = files->first, .status = status, .is_stripped = !swvi_file_has_symbols(path)};
    files->first = file;
    return file;
}

void swvi_vm_file_examine(struct swvi_vm_file *file, const char *path, pid_t owner)
{
    swvi_calibrator_release(&file->calibrator);
    file->owner = owner;
    file->error = swvi_calibrator_start_thorough(&file->calibrator, path, owner);
}

bool swvi_vm_files_are_busy(const struct swvi_vm_files *files)
{
    for (const struct swvi_vm_file *file = files->first; file; file = file->next)
        if (file->calibrator.child)
            return true;
    return false;
}

bool swvi_vm_files_child_ended(struct swvi_vm_files *files, pid_t child)
{
    for (struct swvi_vm_file *file = files->first; file; file = file->next) {
        if (file->calibrator.child == child) {
            swvi_calibrator_collect(&file->calibrator);
            return true;
        }
    }
    return false;
}

void swvi_vm_files_trim(struct swvi_vm_files *files,
                        bool (*is_in_use)(const struct swvi_vm_file *file, const void *user),
                        const void *user)
{
    size_t count = 0;
    for (struct swvi_vm_file **place = &files->first, *file; (file = *place);) {
        if (count++ < MOST_KEPT || file->calibrator.child || is_in_use(file, user)) {
            place = &file->next;
            continue;
        }
        *place = file->next;
        swvi_calibrator_release(&file->calibrator);
        free(file);
    }
}

void swvi_vm_files_wait(struct swvi_vm_files *files)
{
    for (struct swvi_vm_file *file = files->first; file; file = file->next)
        swvi_calibrator_wait(&file->calibrator);
}

void swvi_vm_files_free(struct swvi_vm_files *files)
{
    while (files->first) {
        struct swvi_vm_file *file = files->first;
        files->first = file->next;
        swvi_calibrator_release(&file->calibrator);
        free(file);
    }
}
