/*
 * Profiling this process in three calls: swv_profiler_start, swv_profiler_stop, and saving the
 * profile (profile.h). Labels and options are in sampler.h. It needs the `stackweave` library.
 */
#ifndef STACKWEAVE_PROFILER_H
#define STACKWEAVE_PROFILER_H

#include <stackweave/profile.h>
#include <stackweave/sampler.h>

SWV_BEGIN_DECLS

typedef struct swv_profiler swv_profiler;

/*
 * Starts sampling every thread, and two threads of its own, to name the samples. Those do not keep
 * the process alive: they end once the host's last thread has ended. options may be NULL.
 * Returns 0, -EINVAL (which includes SWV_SAMPLER_SKIP_CALLER), an error of swv_sampler_start
 * (-EBUSY: the process is being sampled already), or pthread_create's.
 */
SWV_API int swv_profiler_start(const swv_sampler_options *options, swv_profiler **out);

/*
 * The samples so far, as a profile that the caller frees; sampling goes on. Returns 0, -EINVAL,
 * -ENOMEM or -ECHILD (this is a forked child, and the profiler belongs to its parent).
 */
SWV_API int swv_profiler_snapshot(swv_profiler *profiler, swv_profile **out);

/*
 * The same, but the profiler then forgets those samples: each is in exactly one of the profiles
 * that this call and swv_profiler_stop give. With out NULL they are discarded. Calling it now and
 * then keeps the profiler's memory flat. Any thread may; after an error nothing is forgotten.
 */
SWV_API int swv_profiler_take(swv_profiler *profiler, swv_profile **out);

/*
 * Stops and frees the profiler; no other call on it may be running. The caller frees the profile;
 * with out NULL the samples are discarded. Errors as above. On -ENOMEM the profiler is freed all
 * the same. On -ECHILD nothing is stopped or freed: a forked child can only abandon its copy.
 */
SWV_API int swv_profiler_stop(swv_profiler *profiler, swv_profile **out);

SWV_END_DECLS

#endif
