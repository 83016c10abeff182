/*
 * A set of labels as packed text: a key and then its value, each with a NUL, for every label. It
 * has this form in a thread, in a VM's task and in the ring. All of this is signal-safe.
 */
#ifndef SWV_BASE_LABELS_H
#define SWV_BASE_LABELS_H

#include <stackweave/sampler.h>

/* The most that this many labels take. */
#define LABELS_BYTES(count) ((size_t)(count) * (SWV_MAX_LABEL_KEY + SWV_MAX_LABEL_VALUE + 2))

/* The labels of one sample. */
struct swvi_sample_labels {
    uint32_t count, size;
    char text[LABELS_BYTES(SWV_MAX_SAMPLE_LABELS)];
};

/* The number of labels in text that may be anything, or -EINVAL if it is not a set of one owner. */
int swvi_labels_count(const char *text, size_t size);

/*
 * Copies a set, with `key` given a new value, or removed if that is NULL. Returns the copy's size,
 * or an error of swv_label_set's.
 */
int swvi_labels_change(char to[LABELS_BYTES(SWV_MAX_LABELS)], const char *from, size_t size,
                       const char *key, const char *value);

/* Adds the labels whose keys the sample lacks. Returns false if some of them did not fit. */
bool swvi_labels_add_missing(struct swvi_sample_labels *sample, const char *text, size_t size);

#endif
