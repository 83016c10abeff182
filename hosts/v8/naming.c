/* The part that names frames outside the handler. */
#include <string.h>

#include "hosts/table.h"
#include "hosts/v8/methods.h"

static bool is_vm_alone(const char *file)
{
    return strcmp(file, "node") == 0 || strcmp(file, "nodejs") == 0 ||
           strncmp(file, "libnode.so", strlen("libnode.so")) == 0;
}

const struct swvi_naming swvi_v8_naming = {
    .vm_prefix = "V8", .list_functions = swvi_v8_list_methods, .is_vm_alone = is_vm_alone};
