#include "hosts/attach.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <stackweave/ffi.h>

#include "base/loader.h"

/* A second in all. What is in the way may be a capture of this very thread, which never ends. */
#define MOST_NAPS 10000
#define NAP_NS 100000

static int adopt_patiently(const struct swvi_calibration *calibration, uintptr_t bias)
{
    int result = -EAGAIN;
    for (int naps = 0; naps < MOST_NAPS; naps++) {
        if (result == -EAGAIN)
            result = swvi_adopt(calibration, swvi_calibration_size(calibration), bias);
        if (result != -EAGAIN && swvi_release_unloaded())
            break;
        nanosleep(&(struct timespec){.tv_nsec = NAP_NS}, NULL);
    }
    return result;
}

static void adopt_and_report(struct swvi_finding *finding,
                             const struct swvi_calibration *calibration,
                             const struct swvi_binary *binary, void *user)
{
    const struct swvi_attachment *how = user;
    if (calibration) {
        int result = adopt_patiently(calibration, binary->module.bias);
        if (result < 0 && result != -EEXIST) {
            finding->result = result;
            snprintf(finding->reason, sizeof finding->reason, "%s", swvi_adopt_failure(result));
        }
    }
    how->report(finding, how->user);
}

void swvi_attach_binary(const struct swvi_binary *binary, const struct swvi_attachment *how)
{
    swvi_examine(binary, how->wanted, adopt_and_report, (void *)how);
}

static void attach_with_file(struct swvi_binary *binary, const struct swvi_attachment *how)
{
    binary->runnable = true;
    swvi_binary_open_file(binary);
    swvi_complete_symbols(binary);
    struct swvi_prefixes prefixes = {0};
    binary->prefixes = &prefixes;
    swvi_attach_binary(binary, how);
    binary->prefixes = NULL;
    swvi_binary_close(binary);
}

/* A shared object that holds a VM. It is attached later, when the loader's lock is free. */
struct candidate {
    struct candidate *next;
    char path[];
};

struct search {
    const struct swvi_attachment *how;
    struct swvi_binary executable;
    struct candidate *first, **last;
    int lost_row; /* of a VM whose path there was no memory to keep, or -1 */
};

static int inspect(struct dl_phdr_info *info, size_t size, void *user)
{
    (void)size;
    struct search *search = user;
    struct swvi_binary binary = swvi_binary_of(info);
    if (!search->executable.module.path) {
        search->executable = binary;
        return 0;
    }
    int row = swvi_recognise(&binary, search->how->wanted);
    if (row < 0)
        return 0;
    size_t path_size = strlen(info->dlpi_name) + 1;
    struct candidate *candidate = calloc(1, sizeof *candidate + path_size);
    if (!candidate) {
        search->lost_row = row;
        return 0;
    }
    memcpy(candidate->path, info->dlpi_name, path_size);
    *search->last = candidate;
    search->last = &candidate->next;
    return 0;
}

/* The handle keeps another thread from unloading the object while we read it or run its code. */
static void attach_shared(const char *path, const struct swvi_attachment *how)
{
    void *handle = swvi_dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    struct swvi_binary binary;
    if (handle && swvi_binary_of_handle(handle, &binary))
        attach_with_file(&binary, how);
    if (handle)
        dlclose(handle);
    else
        dlerror(); /* the program did not cause this error, and must not find it */
}

void swvi_attach_loaded(const struct swvi_attachment *how)
{
    struct search search = {.how = how, .last = &search.first, .lost_row = -1};
    dl_iterate_phdr(inspect, &search);
    attach_with_file(&search.executable, how);
    for (struct candidate *candidate = search.first, *next; candidate; candidate = next) {
        next = candidate->next;
        attach_shared(candidate->path, how);
        free(candidate);
    }
    if (search.lost_row >= 0) {
        struct swvi_finding lost =
            swvi_finding_of((uint32_t)search.lost_row, "", -ENOMEM, "out of memory");
        how->report(&lost, how->user);
    }
}

void swvi_attach_all(swvi_finding_fn *report, void *user)
{
    swv_ffi_attach();
    swvi_attach_loaded(&(struct swvi_attachment){NULL, report, user});
}
