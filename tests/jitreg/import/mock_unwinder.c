/* Stands for libgcc, or with LLVM for that project's libunwind. It prints the calls that it gets.
 */
#include <stdio.h>

#define MOCK(name, count)                                                                  \
    __attribute__((visibility("default"))) void *name(void *a, void *b, void *c, void *d); \
    void *name(void *a, void *b, void *c, void *d)                                         \
    {                                                                                      \
        return print(#name, (void *[]){a, b, c, d}, count);                                \
    }

/* Of each pointer, only the place in its page is the same in every run. */
static void *print(const char *name, void *const *arguments, int count)
{
    printf("%s: %s", MOCK_NAME, name);
    for (int i = 0; i < count; i++)
        printf(" %lu", (unsigned long)arguments[i] % 4096);
    printf("\n");
    return MOCK_NAME;
}

MOCK(__register_frame, 1)
MOCK(__register_frame_info, 2)
MOCK(__register_frame_info_bases, 4)
MOCK(__register_frame_table, 1)
MOCK(__register_frame_info_table, 2)
MOCK(__register_frame_info_table_bases, 4)
MOCK(__deregister_frame, 1)
MOCK(__deregister_frame_info, 1)
MOCK(__deregister_frame_info_bases, 1)

#ifdef LLVM
MOCK(__unw_add_dynamic_fde, 1)
MOCK(__unw_remove_dynamic_fde, 1)
MOCK(__unw_add_dynamic_eh_frame_section, 1)
MOCK(__unw_remove_dynamic_eh_frame_section, 1)
#endif
