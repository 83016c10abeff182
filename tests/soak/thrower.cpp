#include <stdexcept>
#include <string>

namespace
{
[[gnu::noinline]] int descend(int depth)
{
    std::string cleaned_up(100, 'x');
    if (!depth)
        throw std::runtime_error(cleaned_up);
    return descend(depth - 1) + static_cast<int>(cleaned_up.size());
}
} // namespace

extern "C" bool soak_throw(void)
{
    try {
        descend(10);
    } catch (const std::runtime_error &) {
        return true;
    }
    return false;
}
