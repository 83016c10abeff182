/* Built with no unwind data and no frame pointer, so that a walk has to guess and scan here. */
#include <stdint.h>

void call_from_bare_code(void (*function)(void));

void call_from_bare_code(void (*function)(void))
{
    uintptr_t unset[32];
    __asm__ volatile("" : : "r"(unset) : "memory");
    /* The registers that a callee saves, the frame pointer among them, are now unset too. */
#ifdef __x86_64__
    __asm__ volatile("mov (%0), %%rbp; mov 8(%0), %%r15" : : "r"(unset) : "rbp", "r15");
#else
    __asm__ volatile("ldp x29, x28, [%0]" : : "r"(unset) : "x29", "x28");
#endif
    function();
    __asm__ volatile("" : : "r"(unset) : "memory");
}
