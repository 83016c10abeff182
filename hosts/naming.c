/* Finding the part of a host that names frames. */
#include <string.h>

#include "base/util.h"
#include "hosts/table.h"

#define NAMING(host, naming) &(naming),

static const struct swvi_naming *const namings[] = {SWVI_HOST_TABLE(NAMING, SWVI_SKIP_ROW)};

const struct swvi_naming *swvi_naming_for(const char *vm)
{
    for (size_t i = 0; vm && i < ARRAY_LENGTH(namings); i++) {
        const char *prefix = namings[i]->vm_prefix;
        if (prefix && strncmp(vm, prefix, strlen(prefix)) == 0)
            return namings[i];
    }
    return NULL;
}

bool swvi_is_plumbing(const char *function)
{
    for (size_t i = 0; function && i < ARRAY_LENGTH(namings); i++)
        if (namings[i]->is_plumbing && namings[i]->is_plumbing(function))
            return true;
    return false;
}

bool swvi_is_vm_alone(const char *file)
{
    for (size_t i = 0; i < ARRAY_LENGTH(namings); i++)
        if (namings[i]->is_vm_alone && namings[i]->is_vm_alone(file))
            return true;
    return false;
}
