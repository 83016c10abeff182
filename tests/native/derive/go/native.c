/* The C half of main.go. */
void calledBack(long count);
void in_c(long count);
void calls_back(long count);

static volatile long sink;

void in_c(long count)
{
    while (count--)
        sink += count;
}

void calls_back(long count)
{
    calledBack(count);
    sink++;
}
