/* A library that bears the mark of Go's linker, with a handler as Go's runtime has. */
#include <signal.h>

void on_preemption(int number);

volatile sig_atomic_t preemptions;

__asm__(".pushsection .note.go.buildid, \"a\", %note\n"
        ".balign 4\n"
        ".long 4, 4, 4\n"
        ".ascii \"Go\\0\\0test\"\n"
        ".popsection\n");

void on_preemption(int number)
{
    (void)number;
    preemptions++;
}
