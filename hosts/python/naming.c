/* The part that names frames outside the handler. */
#include "hosts/table.h"

const struct swvi_naming swvi_python_naming = {.vm_prefix = "Python"};
