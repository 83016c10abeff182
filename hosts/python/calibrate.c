/* Recognising and calibrating CPython. Only its file is read: the interpreter is never run. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "hosts/python/collector.h"
#include "hosts/python/describe.h"
#include "hosts/python/layout.h"
#include "hosts/python/machine.h"
#include "hosts/table.h"

/* The second name finds the versions that are too old to have the first, so that they are named. */
static bool recognise(const struct swvi_binary *binary)
{
    return swvi_binary_find(binary, PYTHON_LOOP) ||
           swvi_binary_find_exported(binary, "Py_IsInitialized");
}

/* As PY_VERSION_HEX, or 0 if it is older than 3.10. That one added Py_NewRef, and 3.11 the number.
 */
static uint64_t find_version(const struct swvi_binary *binary)
{
    const uint64_t *version = swvi_binary_find(binary, "Py_Version");
    if (version && swvi_binary_holds(binary, version, sizeof *version))
        return *version;
    return swvi_binary_find(binary, "Py_NewRef") ? 0x030a00f0 : 0;
}

static uint64_t in_file(const struct swvi_binary *binary, const void *address)
{
    return address ? (uintptr_t)address - binary->module.bias : 0;
}

static struct python_variable find_variable(const struct swvi_binary *binary, const char *name)
{
    return (struct python_variable){in_file(binary, swvi_binary_find(binary, name)),
                                    in_file(binary, swvi_binary_find_slot(binary, name))};
}

/* Returns NULL, or the reason for a refusal. */
static const char *learn(const struct swvi_binary *binary, struct python_build *build)
{
    uint64_t version = find_version(binary);
    unsigned major = version >> 24 & 0xff, minor = version >> 16 & 0xff;
    if (version)
        snprintf(build->name, sizeof build->name, "Python %u.%u", major, minor);
    if (major != 3 || minor < OLDEST_MINOR || minor > NEWEST_MINOR)
        return "only versions 3.10 to 3.15 are supported";
    build->minor = (uint8_t)minor;
    build->start = binary->module.start - binary->module.bias;
    build->end = binary->module.end - binary->module.bias;
    build->loop = in_file(binary, swvi_binary_find(binary, PYTHON_LOOP));
    build->runtime = find_variable(binary, "_PyRuntime");
    build->code_type = find_variable(binary, "PyCode_Type");
    if (!build->loop || !build->runtime.address || !build->code_type.address)
        return "it lacks one of the symbols " PYTHON_LOOP ", _PyRuntime and PyCode_Type";
    const uint8_t *loop = (const uint8_t *)(binary->module.bias + build->loop);
    if (swvi_binary_holds(binary, loop, PROLOGUE_BYTES))
        swvi_python_read_prologue(loop, build);
    swvi_python_find_collector(binary, build);
    const char *reason = swvi_python_learn_layout(binary, version, build);
    if (build->is_free_threaded)
        snprintf(build->name, sizeof build->name, "Python 3.%ut", minor);
    if (!reason && !swvi_python_build_is_valid(build))
        return "its objects have an unknown layout";
    return reason;
}

static int calibrate(const struct swvi_binary *binary, struct swvi_learned *learned)
{
    struct python_build *build = learned->data = calloc(1, sizeof *build);
    if (!build)
        return -ENOMEM;
    learned->size = sizeof *build;
    const char *reason = learn(binary, build);
    if (*build->name)
        snprintf(learned->name, sizeof learned->name, "%s", build->name);
    if (reason)
        snprintf(learned->reason, sizeof learned->reason, "%s", reason);
    return reason ? -ENOTSUP : 0;
}

const struct swvi_host swvi_python_host = {
    .name = "Python",
    .landmark = PYTHON_LOOP,
    .recognise = recognise,
    .calibrate = calibrate,
    .describe = swvi_python_describe_vm,
    .if_refused = "From 3.12, run it with -X perf, and its functions are named from the perf map. "
                  "Or use a final release of CPython 3.10 to 3.15, built with the usual options."};
