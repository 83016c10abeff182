/*
 * Loading Zydis. RTLD_LOCAL keeps its names from the host, and RTLD_NOW keeps the lazy binder out
 * of handlers.
 */
#include "native/x86_64/zydis.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>

#include "base/loader.h"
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

static bool bind_library(void *library)
{
    __typeof__(ZydisDecoderInit) *init = FIND(library, ZydisDecoderInit);
    __typeof__(ZydisDecoderInit) *hosts = FIND(RTLD_DEFAULT, ZydisDecoderInit);
    swvi_zydis.decode_instruction = FIND(library, ZydisDecoderDecodeInstruction);
    swvi_zydis.decode_operands = FIND(library, ZydisDecoderDecodeOperands);
    /* If the host exports a Zydis of its own, the library's inner calls have been bound to that. */
    return init && (!hosts || hosts == init) && swvi_zydis.decode_instruction &&
           swvi_zydis.decode_operands &&
           ZYAN_SUCCESS(
               init(&swvi_zydis.decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64));
}

static void load(void)
{
    int saved_errno = errno;
    void *library = open_library();
    swvi_decoder_loaded = library && bind_library(library);
    /* The host must not find a failure of ours in dlerror. */
    dlerror();
    errno = saved_errno;
}

int swvi_zydis_load(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return swvi_decoder_loaded ? 0 : -ENOENT;
}
