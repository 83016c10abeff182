/* 4,096 functions with frames of several sizes. Each calls the next in a fixed, shuffled order. */
#ifndef SWV_BENCH_NATIVE_SITES_H
#define SWV_BENCH_NATIVE_SITES_H

#define SITES 4096

struct chain;
typedef int site_fn(const struct chain *chain, unsigned site, int depth);

struct chain {
    site_fn *const *sites;
    int (*walk)(void);
    int repeats;
};

extern site_fn *const plain_sites[SITES], *const fp_sites[SITES];

#endif
