/* Freeing memory once no reader can hold it. Call both inside a write; neither waits. */
#ifndef SWV_JITREG_RECLAIM_H
#define SWV_JITREG_RECLAIM_H

/* The first member of a block from malloc. Readers leave it alone. */
struct swvi_retired {
    struct swvi_retired *next;
};

/* Takes a block that has been unlinked. */
void swvi_retire(struct swvi_retired *block);

/* Frees the blocks whose grace period has passed. */
void swvi_reclaim(void);

#endif
