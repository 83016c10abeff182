/* Built twice, with different names for SPIN and the same layout. */
void SPIN(void);

static __thread volatile char space[4096];

void SPIN(void)
{
    for (unsigned i = 0; i < 100000; i++)
        __asm__ volatile("");
    space[0]++;
}
