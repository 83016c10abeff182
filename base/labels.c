#include "base/labels.h"

#include <errno.h>
#include <string.h>

static const char *after(const char *string)
{
    return string + strlen(string) + 1;
}

static char *append(char *to, const char *key, const char *value)
{
    return stpcpy(stpcpy(to, key) + 1, value) + 1;
}

static int check(const char *key, const char *value)
{
    if (!key || !*key)
        return -EINVAL;
    if (strlen(key) > SWV_MAX_LABEL_KEY || (value && strlen(value) > SWV_MAX_LABEL_VALUE))
        return -ENAMETOOLONG;
    return 0;
}

int swvi_labels_count(const char *text, size_t size)
{
    if (size && text[size - 1])
        return -EINVAL;
    int count = 0;
    for (const char *key = text; key < text + size; key = after(after(key)))
        if (after(key) == text + size || check(key, after(key)) || ++count > SWV_MAX_LABELS)
            return -EINVAL;
    return count;
}

int swvi_labels_change(char to[LABELS_BYTES(SWV_MAX_LABELS)], const char *from, size_t size,
                       const char *key, const char *value)
{
    int error = check(key, value), kept = 0;
    if (error)
        return error;
    char *end = to;
    for (const char *other = from; other < from + size; other = after(after(other))) {
        if (strcmp(other, key) != 0) {
            end = append(end, other, after(other));
            kept++;
        }
    }
    if (value && kept == SWV_MAX_LABELS)
        return -ENOSPC;
    return (int)((value ? append(end, key, value) : end) - to);
}

static bool has_key(const struct swvi_sample_labels *sample, const char *key)
{
    for (const char *at = sample->text; at < sample->text + sample->size; at = after(after(at)))
        if (strcmp(at, key) == 0)
            return true;
    return false;
}

bool swvi_labels_add_missing(struct swvi_sample_labels *sample, const char *text, size_t size)
{
    for (const char *key = text; key < text + size; key = after(after(key))) {
        if (has_key(sample, key))
            continue;
        if (sample->count == SWV_MAX_SAMPLE_LABELS)
            return false;
        char *end = append(sample->text + sample->size, key, after(key));
        sample->size = (uint32_t)(end - sample->text);
        sample->count++;
    }
    return true;
}
