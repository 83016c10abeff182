/*
 * Loading Zydis. RTLD_LOCAL keeps its names from the host, and RTLD_NOW keeps the lazy binder out
 * of handlers.
 */
#include "native/x86_64/zydis.h"

#include <errno.h>
#include <stdio.h>

#include "base/loader.h"
#include "base/recovery.h"
#include "native/derive.h"

#define FIND(library, name) ((__typeof__(name) *)dlsym(library, #name))

struct swvi_zydis swvi_zydis;

/* Its structures change between minor versions, and its file is named for both numbers. */
static void *open_library(void)
{
    char name[32];
    snprintf(name, sizeof name, "libZydis.so.%u.%u", ZYDIS_VERSION_MAJOR(ZYDIS_VERSION),
             ZYDIS_VERSION_MINOR(ZYDIS_VERSION));
    return swvi_dlopen(name, RTLD_NOW | RTLD_LOCAL);
}

static bool bind_library(void *library, struct swvi_zydis *zydis)
{
    __typeof__(ZydisDecoderInit) *init = FIND(library, ZydisDecoderInit);
    __typeof__(ZydisDecoderInit) *hosts = FIND(RTLD_DEFAULT, ZydisDecoderInit);
    zydis->decode_instruction = FIND(library, ZydisDecoderDecodeInstruction);
    zydis->decode_operands = FIND(library, ZydisDecoderDecodeOperands);
    /* If the host exports a Zydis of its own, the library's inner calls have been bound to that. */
    return init && (!hosts || hosts == init) && zydis->decode_instruction &&
           zydis->decode_operands &&
           ZYAN_SUCCESS(init(&zydis->decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64));
}

/* No lock is held while loading, since a caller may be a constructor that holds the loader's. */
int swvi_zydis_load(void)
{
    static atomic_flag is_claimed;
    if (swvi_decoder_loaded)
        return 0;
    /* The loader has run under a filter that the program began with. A later one may kill for it.
     */
    if (!swvi_recovery->began_filtered && swvi_thread_is_filtered())
        return -EPERM;
    int saved_errno = errno;
    struct swvi_zydis zydis;
    void *library = open_library();
    bool is_bound = library && bind_library(library, &zydis);
    if (is_bound && !atomic_flag_test_and_set(&is_claimed)) {
        swvi_zydis = zydis;
        swvi_decoder_loaded = true;
    }
    /* The host must not find a failure of ours in dlerror. */
    dlerror();
    errno = saved_errno;
    return is_bound ? 0 : -ENOENT;
}
