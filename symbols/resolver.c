#include "symbols/resolver.h"

#include <errno.h>
#include <limits.h>

void swvi_resolver_warn(swv_resolver *resolver, const char *subject, const char *problem)
{
    if (!resolver->options.warn)
        return;
    subject = swvi_intern(&resolver->pool, subject);
    if (!subject || swvi_table_get(&resolver->warned, (uintptr_t)subject, 0))
        return;
    swvi_table_put(&resolver->pool, &resolver->warned, (uintptr_t)subject, 0, resolver);
    char message[PATH_MAX + 256];
    snprintf(message, sizeof message, "%s: %s", subject, problem);
    resolver->options.warn(message, resolver->options.user);
}

void swvi_resolver_enter(swv_resolver *resolver)
{
    pthread_mutex_lock(&resolver->lock);
}

int swvi_resolver_leave(swv_resolver *resolver)
{
    int error = resolver->pool.exhausted ? -ENOMEM : 0;
    pthread_mutex_unlock(&resolver->lock);
    return error;
}
