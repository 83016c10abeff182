// A C++ exception that passes frames with destructors and with frame pointers.
#include <alloca.h>

static volatile int sink;

struct counted {
    ~counted()
    {
        sink = sink + 1;
    }
};

static __attribute__((noinline)) void raise_error()
{
    volatile char *bytes = static_cast<char *>(alloca(sink % 2 + 16));
    bytes[0] = 1;
    throw int(bytes[0]);
}

static __attribute__((noinline)) void pass_error()
{
    counted guard;
    raise_error();
}

extern "C" void subject_throw(void *)
{
    volatile char *bytes = static_cast<char *>(alloca(sink % 2 + 16));
    try {
        pass_error();
    } catch (int value) {
        bytes[0] = static_cast<char>(value);
    }
}
