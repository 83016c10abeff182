/* A program whose own rules are only in .debug_frame, and whose .eh_frame has no index. */
#include <stackweave/unwind.h>

static __attribute__((noinline)) int is_whole(void)
{
    swv_native_frame frames[16];
    int count = swv_unwind(NULL, frames, 16), by_data = 0;
    for (int i = 1; i < count; i++)
        by_data += frames[i].trust == SWV_TRUST_UNWIND_DATA;
    return count >= 4 && by_data == count - 1 && frames[count - 1].end == SWV_END_ROOT &&
           frames[1].pc == (uintptr_t)__builtin_return_address(0);
}

int main(void)
{
    return !is_whole();
}
