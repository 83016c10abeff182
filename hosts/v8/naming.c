/* The part that names frames outside the handler. */
#include "hosts/table.h"

const struct swvi_naming swvi_v8_naming = {.vm_prefix = "V8"};
