/* What the host's scenes and the test agree on. */
#ifndef SWV_TESTS_RUNTIME_ALLOC_HOST_H
#define SWV_TESTS_RUNTIME_ALLOC_HOST_H

#include <stdbool.h>
#include <stddef.h>

#define INTERVAL ((size_t)64 << 10)
#define SHARE ((size_t)64 << 20) /* of each site */
#define LEAK ((size_t)16 << 20)
#define SMALL ((size_t)1 << 20) /* less than the default interval */
#define HUGE_BYTES ((size_t)5 << 30)
#define ROUNDS 4000
#define BRIEF_THREADS 1000

#ifdef __clang__
#define SITE_FRAME __attribute__((noinline, disable_tail_calls))
#else
#define SITE_FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#endif

#ifdef __cplusplus
extern "C" {
#endif

void by_new(void);
void by_aligned_new(void);
bool new_throws(void);

#ifdef __cplusplus
}
#endif

#endif
