/* 4,096 functions with frames of several sizes. Each calls the next in a shuffled order. */
#ifndef SWV_BENCH_NATIVE_SITES_H
#define SWV_BENCH_NATIVE_SITES_H

#define SITES 4096

/* Odd, so that stepping by it visits every site, and far from the order in memory. */
#define STRIDE 1237

struct chain;
typedef int site_fn(const struct chain *chain, unsigned site, int depth);

struct chain {
    site_fn *const *sites;
    int (*walk)(void);
    int repeats;
    unsigned stride;
};

static inline site_fn *site_of(const struct chain *chain, unsigned site)
{
    return chain->sites[site * chain->stride % SITES];
}

extern site_fn *const plain_sites[SITES], *const fp_sites[SITES];

#endif
