/* The part that names frames outside the handler. */
#include "hosts/table.h"
#include "hosts/v8/methods.h"

const struct swvi_naming swvi_v8_naming = {.vm_prefix = "V8",
                                           .list_functions = swvi_v8_list_methods};
