/* A library that a program loads only after it has changed its root. */
void call_back(void (*function)(void));

void call_back(void (*function)(void))
{
    function();
    __asm__ volatile(""); /* keeps this frame on the stack */
}
