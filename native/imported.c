#include "native/imported.h"

#include "jitreg/import/frames.h"
#include "jitreg/import/gdb_list.h"
#include "jitreg/import/scratch.h"
#include "native/apply.h"

/* The result begins a scratch buffer, or is NULL. */
static NOINLINE const struct swvi_lone_fde *find_listed(struct swvi_memory *memory,
                                                        uintptr_t address)
{
    struct swvi_gdb_image image;
    struct swvi_lone_fde *lone =
        swvi_gdb_find(memory, address, &image) ? swvi_scratch_take() : NULL;
    if (!lone || swvi_gdb_image_fde(memory, &image, address, (uint8_t *)(lone + 1),
                                    SCRATCH_BYTES - sizeof *lone, lone))
        return lone;
    swvi_scratch_give_back(lone);
    return NULL;
}

int swvi_step_imported(struct swvi_cursor *cursor, struct swvi_rule *rule, struct swvi_step *step)
{
    uintptr_t address = swvi_lookup_address(cursor->regs.pc, cursor->flags);
    const struct swvi_imported_function *function = swvi_imported_find(address);
    const struct swvi_lone_fde *lone = function           ? &function->lone
                                       : swvi_gdb_listens ? find_listed(&cursor->memory, address)
                                                          : NULL;
    int result = DECLINED;
    if (lone && swvi_eh_rule(&lone->section, &lone->fde, address, rule) == 0) {
        if (!step->function_start)
            step->function_start = lone->fde.start;
        result = swvi_apply_rule(cursor, rule, SWV_TRUST_REGISTERED, step);
    }
    swvi_scratch_give_back(lone);
    return result;
}
