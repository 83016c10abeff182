/* The chain of 3.10, whose frames and cframes are two lists that must be paired. Signal-safe. */
#ifndef SWV_HOSTS_PYTHON_PAIRS_H
#define SWV_HOSTS_PYTHON_PAIRS_H

#include "hosts/python/chain.h"

/* Completes swvi_python_chain_begin, and returns as that does. */
uint32_t swvi_python_align_pairs(const struct reader *reader, struct chain *chain);

enum chain_step swvi_python_next_pair(const struct reader *reader, struct chain *chain,
                                      struct run *run);

#endif
