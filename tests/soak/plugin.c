/* Two libraries that take turns at one address, with frames of different sizes. */
int plugin_run(int depth);

__attribute__((noinline)) int plugin_run(int depth)
{
    volatile int slots[FLAVOUR * 40];
    for (int i = 0; i < FLAVOUR * 40; i++)
        slots[i] = depth;
    return depth ? plugin_run(depth - 1) + slots[1] : 0;
}
