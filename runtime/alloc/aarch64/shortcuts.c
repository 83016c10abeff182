#include "runtime/alloc/parts.h"

/* A conditional branch reaches only a megabyte here, so no stub could be shorter than a hook. */
void swvi_take_shortcuts(struct swvi_redirection *of_malloc, struct swvi_redirection *of_free)
{
    (void)of_malloc, (void)of_free;
}
