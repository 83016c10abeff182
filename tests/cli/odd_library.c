/* What odd_host.c loads. Only `outer` and `doomed` are exported. */
#include <stdlib.h>

#include "tests/support/budget.h"

#define KEPT __attribute__((noinline))

void outer(void);
void doomed(void);

static volatile unsigned long sink;
static int *volatile target = &(int){0};

static KEPT void leaf(void)
{
    for (int i = 0; i < 200000; i++)
        sink += (unsigned long)i;
    *target = 1;
}

static KEPT void middle(void)
{
    leaf();
    sink++;
}

KEPT void outer(void)
{
    FOR_CPU_MS(120)
    {
        middle();
    }
}

KEPT void doomed(void)
{
    target = NULL;
    outer();
    sink++;
}
