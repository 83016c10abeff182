/*
 * The names and sources in a capture's buffer. Each is aligned, and follows a word that holds its
 * hash, or 0 until someone has needed that. A remembered text brings its hash along, so the sampler
 * tells frames apart without reading their text. Signal-safe.
 */
#ifndef SWV_WEAVE_TEXT_H
#define SWV_WEAVE_TEXT_H

#include <string.h>

#include "weave/weave.h"

/* What a text of this length takes, with its hash and its NUL. */
static inline size_t swvi_text_size(size_t length)
{
    return sizeof(uint64_t) + ((length + 8) & ~(size_t)7);
}

static inline uint64_t swvi_text_known_hash(const char *text)
{
    uint64_t hash;
    memcpy(&hash, text - sizeof hash, sizeof hash);
    return hash;
}

/* Never 0. */
static inline uint64_t swvi_hash_text(const char *text)
{
    return swvi_hash_bytes(0, text, strlen(text)) | 1;
}

/* The same, for a text of a frame that this copy of the library has captured. */
static inline uint64_t swvi_text_hash(const char *text)
{
    uint64_t hash = swvi_text_known_hash(text);
    if (UNLIKELY(!hash)) {
        hash = swvi_hash_text(text);
        memcpy((char *)text - sizeof hash, &hash, sizeof hash);
    }
    return hash;
}

/* A frame's texts in the buffer, and its definition, which a text that was cut may have set. */
struct swvi_texts {
    const char *name, *source;
    uint64_t definition;
};

/* With `trusted`, the texts are read without checks. Returns 0, -EFAULT or -ENOBUFS. */
int swvi_texts_copy(swv_walk *walk, const swv_vm_frame *given, bool trusted,
                    struct swvi_texts *texts);

/* For a short text of our own. Returns 0 or -ENOBUFS. */
int swvi_text_copy_own(struct weave *weave, const char *text, const char **copy);

#endif
