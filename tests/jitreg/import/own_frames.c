/*
 * A plugin whose start-up code is like LLVM's crtbegin.o: it registers the module's own .eh_frame
 * with whichever unwinder there is, if any.
 */
#include <dlfcn.h>
#include <malloc.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#define PUBLIC __attribute__((visibility("default")))

PUBLIC __attribute__((weak)) void __register_frame_info(const void *begin, void *storage);
PUBLIC __attribute__((weak)) void *__deregister_frame_info(const void *begin);
PUBLIC void calls(void);

/* Functions that would take 200 KB to copy. */
__asm__(".pushsection .text; .rept 1000; .cfi_startproc; ret; .cfi_endproc; .endr; .popsection");

static bool was_costly;

static const char *own_eh_frame(void)
{
    struct dl_find_object object;
    _dl_find_object(&was_costly, &object);
    const int32_t *pointer = (const int32_t *)object.dlfo_eh_frame + 1;
    return (const char *)pointer + *pointer;
}

__attribute__((constructor)) static void begin(void)
{
    static void *storage[16];
    size_t before = mallinfo2().uordblks;
    if (__register_frame_info)
        __register_frame_info(own_eh_frame(), storage);
    was_costly = mallinfo2().uordblks > before + 50000;
}

__attribute__((destructor)) static void end(void)
{
    if (__deregister_frame_info)
        __deregister_frame_info(own_eh_frame());
}

void calls(void)
{
    printf("unwinder: %d, costly: %d, libgcc: %d\n", __register_frame_info != NULL, was_costly,
           dlopen("libgcc_s.so.1", RTLD_LAZY | RTLD_NOLOAD) != NULL);
}
