/* Stands in for libunwind.c in a build without libunwind's header. */
#include "jitreg/publish/tools.h"

bool swvi_libunwind_tables_load(void)
{
    return false;
}

void swvi_libunwind_add(const swv_code *code)
{
    (void)code;
}

void swvi_libunwind_remove(const swv_code *code)
{
    (void)code;
}
