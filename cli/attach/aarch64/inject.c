/* No thread can be made to call a function here yet, so swvi_target_check refuses every process. */
#include "cli/attach/inject.h"

const bool swvi_can_inject = false;

bool swvi_inject(struct swvi_target *target, struct swvi_stub_orders *orders,
                 void (*meanwhile)(void *user), void *user)
{
    (void)orders, (void)meanwhile, (void)user;
    return swvi_target_check(target);
}

bool swvi_rehouse(struct swvi_target *target)
{
    return swvi_target_check(target);
}

void swvi_open_masks(struct swvi_target *target, int64_t held_offset,
                     void (*each)(pid_t tid, void *user), void *user)
{
    (void)target, (void)held_offset, (void)each, (void)user;
}

bool swvi_hold_still(struct swvi_target *target, pid_t tid, void (*function)(void *user),
                     void *user)
{
    (void)tid, (void)function, (void)user;
    return swvi_target_check(target);
}
