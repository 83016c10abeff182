/*
 * Walking another thread that sleeps in the kernel. Only its sp and pc are known, and it may wake
 * at any moment, so no memory is taken to stay mapped. Whoever starts such a walk must keep modules
 * from being unloaded, and discard the result if the thread has run meanwhile.
 */
#ifndef SWV_NATIVE_SLEEPER_H
#define SWV_NATIVE_SLEEPER_H

#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

struct swvi_sleeper {
    uintptr_t pc, sp;
    uintptr_t thread; /* its pthread_t, or 0 if that is not known */
    int32_t tid;
    bool is_in_call;           /* of the system; otherwise it is stopped, or waits for a page */
    const ucontext_t *context; /* all its registers, if a debugger has read them; else NULL */
};

struct swvi_cursor;

/*
 * For a frame whose rule counts from fp, which no frame further in has saved: works out from the
 * function's instructions where its frame record is, and sets fp. False unless that is proved.
 */
bool swvi_recover_fp(struct swvi_cursor *cursor, uintptr_t function_start);

#endif
