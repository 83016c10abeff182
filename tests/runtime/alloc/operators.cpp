#include <new>

#include "tests/runtime/alloc/host.h"

namespace
{
struct alignas(128) aligned {
    char bytes[256];
};

void *volatile last;
} // namespace

SITE_FRAME void by_new()
{
    for (size_t i = 0; i < SHARE / 200; i++) {
        last = new char[200];
        delete[] static_cast<char *>(last);
    }
}

SITE_FRAME void by_aligned_new()
{
    for (size_t i = 0; i < SHARE / sizeof(aligned); i++) {
        last = new aligned;
        delete static_cast<aligned *>(last);
    }
}

SITE_FRAME bool new_throws()
{
    volatile size_t too_many = size_t{1} << 62;
    try {
        last = operator new(too_many);
    } catch (const std::bad_alloc &) {
        return true;
    }
    return false;
}
