/* Creating and destroying resolvers and their processes. */
#include <errno.h>
#include <stdlib.h>

#include "symbols/large_stack.h"
#include "symbols/process.h"

#define SYSTEM_DEBUG_DIR "/usr/lib/debug"

enum {
    KNOWN_OPTIONS = SWV_RESOLVE_NO_INLINED | SWV_RESOLVE_NO_TAIL_CALLS | SWV_RESOLVE_DEBUGINFOD
};

static const char *const *copy_debug_dirs(struct pool *pool, const char *const *given)
{
    size_t count = 0;
    while (given && given[count])
        count++;
    const char **dirs = swvi_pool_alloc(pool, (count + 2) * sizeof *dirs);
    for (size_t i = 0; dirs && i <= count; i++)
        dirs[i] = swvi_intern(pool, i < count ? given[i] : SYSTEM_DEBUG_DIR);
    return dirs;
}

int swv_resolver_create(const swv_resolver_options *options, swv_resolver **resolver)
{
    swv_resolver_options copy;
    int error = resolver ? swvi_copy_sized(&copy, sizeof copy, options) : -EINVAL;
    if (error)
        return error;
    if ((copy.flags & ~(uint32_t)KNOWN_OPTIONS) || copy.reserved)
        return -EOPNOTSUPP;
    swv_resolver *made = calloc(1, sizeof *made);
    if (!made)
        return -ENOMEM;
    elf_version(EV_CURRENT);
    pthread_mutex_init(&made->lock, NULL);
    made->options = copy;
    made->options.debug_dirs = copy_debug_dirs(&made->pool, copy.debug_dirs);
    if (made->pool.exhausted) {
        swv_resolver_destroy(made);
        return -ENOMEM;
    }
    *resolver = made;
    return 0;
}

void swv_resolver_destroy(swv_resolver *resolver)
{
    if (!resolver)
        return;
    while (resolver->processes)
        swvi_process_free(resolver->processes);
    for (struct file *file = resolver->files; file; file = file->next)
        swvi_file_close(file);
    swvi_table_free(&resolver->labels);
    swvi_table_free(&resolver->warned);
    swvi_pool_free(&resolver->pool);
    swvi_large_stack_free(resolver->stack);
    pthread_mutex_destroy(&resolver->lock);
    free(resolver);
}

struct swvi_process *swvi_process_open(swv_resolver *resolver, const struct swvi_process_desc *desc)
{
    swvi_resolver_enter(resolver);
    struct swvi_process *process = swvi_process_new(resolver, desc);
    swvi_resolver_leave(resolver);
    return process;
}

void swvi_process_close(struct swvi_process *process)
{
    if (!process)
        return;
    swv_resolver *resolver = process->resolver;
    swvi_resolver_enter(resolver);
    swvi_process_free(process);
    swvi_resolver_leave(resolver);
}
