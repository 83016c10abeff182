/* A thread's labels. Each change is built beside the version that the handler may be reading. */
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#include "runtime/sampler/state.h"
#include "weave/owner.h"

static pthread_key_t versions_key;
static int key_error;

static void free_versions(void *versions)
{
    swvi_sampler_tls.labels = NULL;
    free(versions);
}

static void create_key(void)
{
    key_error = pthread_key_create(&versions_key, free_versions);
}

/* The thread's two versions, or NULL. */
static struct swvi_labels *own_versions(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_key);
    if (key_error)
        return NULL;
    struct swvi_labels *versions = pthread_getspecific(versions_key);
    if (versions)
        return versions;
    versions = calloc(2, sizeof *versions);
    if (versions && pthread_setspecific(versions_key, versions) == 0)
        return versions;
    free(versions);
    return NULL;
}

int swvi_label_set(const char *key, const char *value)
{
    struct swvi_labels *versions = own_versions();
    if (!versions)
        return -ENOMEM;
    size_t current = swvi_sampler_tls.labels == &versions[1];
    struct swvi_labels *next = &versions[!current];
    int size =
        swvi_labels_change(next->text, versions[current].text, versions[current].size, key, value);
    if (size < 0)
        return size;
    next->size = (uint32_t)size;
    next->count = (uint32_t)swvi_labels_count(next->text, next->size);
    next->hash = swvi_hash_bytes(0, next->text, next->size);
    atomic_store_explicit(&swvi_sampler_tls.labels, next, memory_order_release);
    return 0;
}

void swvi_enable_task_labels(void)
{
    if (swvi_owner.capture_sample)
        swvi_tasks_have_labels = true;
}
