/* Showing a binary to the hosts: their parts that recognise and calibrate. */
#include "hosts/calibration.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "hosts/table.h"

static bool is_in(const struct swvi_host *host, const struct swvi_binary *binary,
                  swvi_host_filter *wanted)
{
    if (wanted && !wanted(host))
        return false;
    return host->recognise ? host->recognise(binary)
                           : swvi_binary_find_exported(binary, host->landmark) != NULL;
}

int swvi_recognise(const struct swvi_binary *binary, swvi_host_filter *wanted)
{
    for (size_t row = 0; row < swvi_host_count; row++)
        if (is_in(swvi_hosts[row], binary, wanted))
            return (int)row;
    return -1;
}

void swvi_complete_symbols(struct swvi_binary *binary)
{
    if (!binary->file.symbol_count && swvi_recognise(binary, NULL) < 0)
        swvi_binary_open_debug_file(binary);
}

struct swvi_finding swvi_finding_of(uint32_t host, const char *path, int result, const char *reason)
{
    struct swvi_finding finding = {.result = result, .host = host};
    snprintf(finding.name, sizeof finding.name, "%s", swvi_hosts[host]->name);
    snprintf(finding.file, sizeof finding.file, "%s", basename(path));
    snprintf(finding.reason, sizeof finding.reason, "%s", reason);
    return finding;
}

void swvi_finding_tidy(struct swvi_finding *finding)
{
    finding->name[sizeof finding->name - 1] = 0;
    finding->file[sizeof finding->file - 1] = 0;
    finding->reason[sizeof finding->reason - 1] = 0;
    if (finding->host >= swvi_host_count)
        finding->host = 0;
}

static bool take_fingerprint(const struct swvi_host *host, const struct swvi_binary *binary,
                             struct swvi_fingerprint *fingerprint)
{
    const size_t most = sizeof fingerprint->bytes;
    const uint8_t *bytes = binary->module.build_id;
    size_t length = binary->module.build_id_size;
    if (!bytes || !length) {
        const uint8_t *landmark = swvi_binary_find(binary, host->landmark);
        if (!landmark || !swvi_binary_holds(binary, landmark, 2 * most))
            return false;
        /* The first instructions are passed over, since a debugger may put a breakpoint there. */
        bytes = landmark + most;
        length = most;
    }
    fingerprint->address = (uintptr_t)bytes - binary->module.bias;
    fingerprint->length = length < most ? length : most;
    memcpy(fingerprint->bytes, bytes, fingerprint->length);
    return true;
}

static void learn_heap(const struct swvi_host *host, const struct swvi_binary *binary,
                       struct swvi_heap_facts *facts)
{
#define LEARN(its_host, learner, watcher) \
    if (host == &(its_host))              \
        learner(binary, facts);
    SWVI_HEAP_TABLE(LEARN)
}

/* Puts what a host has learned behind the header that lets any process check and place it. */
static int package(uint32_t row, const struct swvi_binary *binary, struct swvi_learned *learned,
                   struct swvi_calibration **out)
{
    const swv_module *module = &binary->module;
    struct swvi_calibration header = {.size = learned->size,
                                      .host = row,
                                      .start = module->start - module->bias,
                                      .end = module->end - module->bias};
    if (!take_fingerprint(swvi_hosts[row], binary, &header.fingerprint)) {
        snprintf(learned->reason, sizeof learned->reason, "it has neither a build ID nor %s",
                 swvi_hosts[row]->landmark);
        return -ENOTSUP;
    }
    struct swvi_calibration *calibration = calloc(1, swvi_calibration_size(&header));
    if (!calibration)
        return -ENOMEM;
    *calibration = header;
    learn_heap(swvi_hosts[row], binary, &calibration->heap);
    memcpy(calibration->data, learned->data, learned->size);
    calibration->sum = swvi_calibration_sum(calibration);
    *out = calibration;
    return 0;
}

static struct swvi_finding calibrate(uint32_t row, const struct swvi_binary *binary,
                                     struct swvi_calibration **out)
{
    const struct swvi_host *host = swvi_hosts[row];
    const char *path = binary->module.path;
    if (!host->calibrate)
        return swvi_finding_of(row, path, -ENOSYS, "it is not supported");
    if (host->runs_vm && !binary->runnable)
        return swvi_finding_of(row, path, -ENOEXEC, "it is not loaded");
    if (host->runs_vm && !swvi_can_read_wild())
        return swvi_finding_of(
            row, path, -ENOTSUP,
            "in this sandbox it cannot be read without swv_fault_recovery_install");
    struct swvi_learned learned = {0};
    snprintf(learned.name, sizeof learned.name, "%s", host->name);
    int result = host->calibrate(binary, &learned);
    if (result == 0)
        result = package(row, binary, &learned, out);
    free(learned.data);
    const char *reason = result == -ENOMEM ? "out of memory" : result ? learned.reason : "";
    struct swvi_finding finding = swvi_finding_of(row, path, result, reason);
    memcpy(finding.name, learned.name, sizeof finding.name);
    return finding;
}

void swvi_examine(const struct swvi_binary *binary, swvi_host_filter *wanted,
                  swvi_examined_fn *each, void *user)
{
    for (uint32_t row = 0; row < swvi_host_count; row++) {
        if (!is_in(swvi_hosts[row], binary, wanted))
            continue;
        struct swvi_calibration *calibration = NULL;
        struct swvi_finding finding = calibrate(row, binary, &calibration);
        finding.bias = binary->module.bias;
        each(&finding, calibration, binary, user);
        free(calibration);
    }
}
