/* A thread's labels. Each change is built beside the version that the handler may be reading. */
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/sampler/state.h"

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

static void append(struct swvi_labels *labels, const char *key, const char *value)
{
    char *end = stpcpy(stpcpy(labels->text + labels->size, key) + 1, value) + 1;
    labels->size = (uint32_t)(end - labels->text);
    labels->count++;
}

static void copy_others(struct swvi_labels *to, const struct swvi_labels *from, const char *key)
{
    to->count = to->size = 0;
    const char *next = from->text;
    for (uint32_t i = 0; i < from->count; i++) {
        const char *value = next + strlen(next) + 1;
        if (strcmp(next, key) != 0)
            append(to, next, value);
        next = value + strlen(value) + 1;
    }
}

int swvi_label_set(const char *key, const char *value)
{
    if (!key || !*key)
        return -EINVAL;
    if (strlen(key) > SWV_MAX_LABEL_KEY || (value && strlen(value) > SWV_MAX_LABEL_VALUE))
        return -ENAMETOOLONG;
    struct swvi_labels *versions = own_versions();
    if (!versions)
        return -ENOMEM;
    size_t current = swvi_sampler_tls.labels == &versions[1];
    struct swvi_labels *next = &versions[!current];
    copy_others(next, &versions[current], key);
    if (value && next->count == SWV_MAX_LABELS)
        return -ENOSPC;
    if (value)
        append(next, key, value);
    next->hash = swvi_hash_bytes(0, next->text, next->size);
    atomic_store_explicit(&swvi_sampler_tls.labels, next, memory_order_release);
    return 0;
}
