#include <stdexcept>

extern "C" void throw_and_catch(void)
{
    try {
        throw std::runtime_error("thrown");
    } catch (const std::exception &) {
    }
}
