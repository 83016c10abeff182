/* A build whose snapshots have no places is not read on this processor, so no guard is found. */
#include "hosts/lua/jit/machine.h"

struct lj_guards swvi_lj_guards_around(const struct lj_reader *reader,
                                       const struct lj_compiled *compiled, uint32_t offset)
{
    (void)reader;
    (void)offset;
    return (struct lj_guards){.last_exit = compiled->trace.snapshot_count - 1U,
                              .next = compiled->trace.code_size};
}

uint32_t swvi_lj_find_exit_stubs(const struct lj_reader *reader, uintptr_t global)
{
    (void)reader;
    (void)global;
    return 0;
}
