/* The part of hazard_host that throws, through a frame with a clean-up. */
namespace
{
volatile int cleanups;

struct guard {
    ~guard()
    {
        cleanups = cleanups + 1;
    }
};
} // namespace

extern "C" [[gnu::noinline]] void h_thrower(void)
{
    if (cleanups >= 0)
        throw 1;
}

extern "C" [[gnu::noinline]] void h_cleans_up(void)
{
    guard held;
    h_thrower();
}

extern "C" void h_throws(void)
{
    try {
        h_cleans_up();
    } catch (int) {
        cleanups = 0;
    }
}
