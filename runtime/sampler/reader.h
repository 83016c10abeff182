/* The reader's side of the ring. Its writers are not trusted: all is copied out, then checked. */
#ifndef SWV_RUNTIME_SAMPLER_READER_H
#define SWV_RUNTIME_SAMPLER_READER_H

#include "runtime/sampler/ring.h"

struct swvi_reader;

/*
 * A JIT's addresses and a server's labels are ever new. After this many, the writers are told to
 * take new ids for everything, and the epoch before the one that ends is forgotten. It is a
 * variable so that the soak can have everything forgotten before it measures memory.
 */
extern size_t swvi_definitions_an_epoch;

/* Told of each module once, before the first sample that has a frame in it. */
typedef void swvi_module_fn(const swv_module *module, void *user);

/* NULL if memory ran out. on_module may be NULL; it gets the user of swvi_reader_drain. */
struct swvi_reader *swvi_reader_create(struct swvi_ring *ring, uint32_t pid,
                                       swvi_module_fn *on_module);

/* Given each RECORD_IMAGE, still in the ring, before the samples that need it. */
typedef void swvi_image_piece_fn(const void *bytes, size_t size, void *user);
void swvi_reader_on_images(struct swvi_reader *reader, swvi_image_piece_fn *on_piece);

/* Given each RECORD_BLOCK in order of time. A block's end has no sample. Returns as swv_sample_fn.
 */
typedef int swvi_block_fn(const struct swvi_block_event *event, uint64_t time_ns,
                          const swv_sample *sample, void *user);
void swvi_reader_on_blocks(struct swvi_reader *reader, swvi_block_fn *on_block);

void swvi_reader_free(struct swvi_reader *reader);

/* Tells on_module of the new modules, and leaves all else in the ring. Returns 0 or -ENOMEM. */
int swvi_reader_read_modules(struct swvi_reader *reader, void *user);

/* As swv_sampler_drain. */
int swvi_reader_drain(struct swvi_reader *reader, swv_sample_fn *each, void *user);

/* Fills in samples, weight, lost and troubles. */
void swvi_reader_stats(const struct swvi_reader *reader, swv_sampler_stats *stats);

#endif
