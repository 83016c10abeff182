/* Finding where one build keeps its fields, from its file alone. */
#ifndef SWV_HOSTS_PYTHON_LAYOUT_H
#define SWV_HOSTS_PYTHON_LAYOUT_H

#include "hosts/host.h"
#include "hosts/python/build.h"

/*
 * Given the build's version, sets its layout and is_free_threaded. Returns NULL, or the reason for
 * a refusal. `version` is the value of Py_Version.
 */
const char *swvi_python_learn_layout(const struct swvi_binary *binary, uint64_t version,
                                     struct python_build *build);

#endif
