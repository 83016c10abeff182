/* The public calls that resolve a stack of this very process. */
#include <errno.h>
#include <link.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/each_module.h"
#include "base/object.h"
#include "symbols/process.h"

enum {
    PRINTED_DEPTH = 1024
};

/* The loader counts the modules that it has added, so its list is read only after an addition. */
static int add_loaded_module(struct dl_phdr_info *info, size_t size, void *user)
{
    (void)size;
    swv_resolver *resolver = user;
    if (resolver->modules_listed == info->dlpi_adds)
        return 1;
    resolver->modules_loaded = info->dlpi_adds;
    swv_module module;
    swvi_object_describe(&module, info->dlpi_phdr, info->dlpi_phnum, info->dlpi_addr,
                         info->dlpi_name);
    struct module *ours = swvi_process_module(resolver->self, &module);
    if (ours)
        ours->listed = true;
    return 0;
}

static struct swvi_process *this_process(swv_resolver *resolver)
{
    pthread_mutex_lock(&resolver->lock);
    if (!resolver->self)
        resolver->self = swvi_process_new(resolver, &(struct swvi_process_desc){.pid = getpid()});
    struct swvi_process *self = resolver->self;
    if (self) {
        self->pid = getpid(); /* we may have forked */
        swvi_each_module(add_loaded_module, resolver);
        resolver->modules_listed = resolver->modules_loaded;
    }
    pthread_mutex_unlock(&resolver->lock);
    return self;
}

static int resolve_stack(swv_resolver *resolver, const swv_stack *stack, size_t skipped,
                         struct swvi_source_stack *out)
{
    struct swvi_process *self = this_process(resolver);
    swv_frame *frames = calloc(stack->frame_count + (size_t)1, sizeof *frames);
    int error = -ENOMEM;
    if (self && frames) {
        size_t count = 0;
        for (const swv_frame *frame = NULL; (frame = swv_stack_next(stack, frame));)
            frames[count++] = *frame;
        skipped = skipped < count ? skipped : count;
        error = swvi_resolve(self, frames + skipped, count - skipped, out);
    }
    free(frames);
    return error;
}

int swv_resolve(swv_resolver *resolver, const swv_stack *stack, swv_source_frame *frames, int max)
{
    if (!resolver || !stack || max < 0 || (max && !frames))
        return -EINVAL;
    struct swvi_source_stack all = {0};
    int error = resolve_stack(resolver, stack, 0, &all);
    for (size_t i = 0; !error && i < all.count && i < (size_t)max; i++)
        frames[i] = all.frames[i];
    free(all.frames);
    return error ? error : (int)all.count;
}

static int write_all(int fd, const char *text, size_t size)
{
    while (size) {
        ssize_t written = write(fd, text, size);
        if (written < 0 && errno != EINTR)
            return -errno;
        if (written > 0) {
            text += written;
            size -= (size_t)written;
        }
    }
    return 0;
}

static int print_stack(swv_resolver *resolver, const swv_stack *stack, size_t skipped, int fd)
{
    struct swvi_source_stack all = {0};
    char *text = NULL;
    size_t size = 0;
    int error = resolve_stack(resolver, stack, skipped, &all);
    if (!error) {
        FILE *file = open_memstream(&text, &size);
        if (file)
            swvi_source_stack_print(file, &all, stack->end);
        error = file && fclose(file) == 0 ? write_all(fd, text, size) : -ENOMEM;
    }
    free(text);
    free(all.frames);
    return error;
}

NOINLINE int swv_resolve_print(swv_resolver *resolver, const swv_stack *stack, int fd)
{
    swv_resolver *temporary = NULL;
    void *buffer = NULL;
    int error = resolver ? 0 : swv_resolver_create(NULL, &temporary);
    if (!error && !stack) {
        size_t size = SWV_CAPTURE_BYTES(PRINTED_DEPTH);
        buffer = malloc(size);
        error = buffer ? swv_capture(NULL, NULL, buffer, size, &stack) : -ENOMEM;
    }
    /* A stack that was captured here begins with this function. */
    if (error >= 0 && stack)
        error = print_stack(resolver ? resolver : temporary, stack, buffer ? 1 : 0, fd);
    free(buffer);
    swv_resolver_destroy(temporary);
    return error;
}
