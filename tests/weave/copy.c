/* A host's plugin with a private copy of the core, linked with no special options. */
#include <stackweave/stackweave.h>

int copy_register(const void *start, swv_code **code);

int copy_register(const void *start, swv_code **code)
{
    swv_layout_row row = {.flags = SWV_ROW_ROOT};
    swv_code_desc desc = {
        .size = sizeof desc, .start = start, .length = 16, .rows = &row, .row_count = 1};
    return swv_code_register(&desc, code);
}
