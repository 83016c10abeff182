/* __register_frame and its kin: each call is noted for our own walks, and passed on unchanged. */
#include <dlfcn.h>
#include <errno.h>

#include "base/util.h"
#include "jitreg/import/frames.h"
#include "runtime/agent/jits.h"
#include "runtime/agent/unwinders.h"
#include "runtime/signals/hooks.h"

#define EXPORTED __attribute__((visibility("default")))
#define CALLER ((uintptr_t)__builtin_return_address(0))

/* The longest form. The others take the first of these arguments, and may return nothing. */
typedef void *frames_fn(void *begin, void *storage, void *text_base, void *data_base);

struct call {
    const char *name;
    uintptr_t caller;
    void *begin, *storage, *text_base, *data_base;
};

/* The function that this thread is passing a call to. libgcc's call each other through us. */
static SIGNAL_SAFE_TLS uintptr_t running;

static uintptr_t choose(const struct call *call, uintptr_t sibling)
{
    uintptr_t function = sibling ? swvi_unwinder_sibling(call->name, sibling) : 0;
    return function ? function : swvi_unwinder_function(call->name, call->caller);
}

static void *pass_on(const struct call *call, uintptr_t function)
{
    if (!function)
        return NULL;
    uintptr_t outer = running;
    running = function;
    void *result =
        ((frames_fn *)function)(call->begin, call->storage, call->text_base, call->data_base);
    running = outer;
    return result;
}

/*
 * Some start-up code registers its module's own .eh_frame, from near its beginning. A copy of that
 * would cost memory for every function of the module, and would never be used.
 */
static bool is_modules_own(uintptr_t begin)
{
    enum {
        MOST_RECORDS_BEFORE = 32
    };
    struct dl_find_object object;
    if (_dl_find_object((void *)begin, &object) != 0 || !object.dlfo_eh_frame)
        return false;
    uintptr_t index = (uintptr_t)object.dlfo_eh_frame;
    struct swvi_section rest = {.data = object.dlfo_eh_frame,
                                .size = (uintptr_t)object.dlfo_map_end - index,
                                .address = index};
    struct swvi_eh_header header;
    if (swvi_eh_header_read(&rest, 0, &header) != 0)
        return false;
    struct swvi_memory memory = {0};
    uintptr_t at = header.eh_frame;
    struct swvi_eh_record record;
    for (int i = 0;
         i < MOST_RECORDS_BEFORE && at < begin && swvi_eh_record_at(&memory, at, &record); i++)
        at += record.size;
    return at == begin;
}

static void add(struct call call, enum swvi_frames_form form)
{
    int saved_errno = errno;
    uintptr_t function = choose(&call, running);
    /* What __register_frame takes depends on whose it is. */
    if (form == FRAMES_ONE_FDE && !swvi_unwinder_sibling(swvi_llvm_unwinder_sign, function))
        form = FRAMES_SECTION;
    if (form == FRAMES_SECTION && is_modules_own((uintptr_t)call.begin))
        form = FRAMES_NONE;
    if (!running)
        swvi_import_frames(&(struct swvi_frames){(uintptr_t)call.begin, form,
                                                 (uintptr_t)call.text_base, function});
    errno = saved_errno;
    pass_on(&call, function);
}

/* After a tail call the caller is unknown, so frames go back to the unwinder that took them. */
static void *withdraw(struct call call)
{
    int saved_errno = errno;
    uintptr_t function =
        choose(&call, running ? running : swvi_withdraw_frames((uintptr_t)call.begin));
    errno = saved_errno;
    return pass_on(&call, function);
}

EXPORTED void __register_frame(void *begin);
EXPORTED void __register_frame_info(void *begin, void *storage);
EXPORTED void __register_frame_info_bases(void *begin, void *storage, void *text, void *data);
EXPORTED void __register_frame_table(void *begin);
EXPORTED void __register_frame_info_table(void *begin, void *storage);
EXPORTED void __register_frame_info_table_bases(void *begin, void *storage, void *text, void *data);
EXPORTED void __deregister_frame(void *begin);
EXPORTED void *__deregister_frame_info(void *begin);
EXPORTED void *__deregister_frame_info_bases(void *begin);

void __register_frame(void *begin)
{
    add((struct call){__func__, CALLER, .begin = begin}, FRAMES_ONE_FDE);
}

void __register_frame_info(void *begin, void *storage)
{
    add((struct call){__func__, CALLER, .begin = begin, storage}, FRAMES_SECTION);
}

void __register_frame_info_bases(void *begin, void *storage, void *text, void *data)
{
    add((struct call){__func__, CALLER, begin, storage, text, data}, FRAMES_SECTION);
}

void __register_frame_table(void *begin)
{
    add((struct call){__func__, CALLER, .begin = begin}, FRAMES_TABLE);
}

void __register_frame_info_table(void *begin, void *storage)
{
    add((struct call){__func__, CALLER, .begin = begin, storage}, FRAMES_TABLE);
}

void __register_frame_info_table_bases(void *begin, void *storage, void *text, void *data)
{
    add((struct call){__func__, CALLER, begin, storage, text, data}, FRAMES_TABLE);
}

void __deregister_frame(void *begin)
{
    withdraw((struct call){__func__, CALLER, .begin = begin});
}

void *__deregister_frame_info(void *begin)
{
    return withdraw((struct call){__func__, CALLER, .begin = begin});
}

void *__deregister_frame_info_bases(void *begin)
{
    return withdraw((struct call){__func__, CALLER, .begin = begin});
}

/*
 * JITs look for the next four to learn which unwinder they have, and then call __register_frame in
 * a way that suits only that one. So we do not export these names. We redirect the imports that the
 * loader has found a definition for.
 */
static const char remove_fde_name[] = "__unw_remove_dynamic_fde";
static const char add_section_name[] = "__unw_add_dynamic_eh_frame_section";
static const char remove_section_name[] = "__unw_remove_dynamic_eh_frame_section";

static void add_fde(void *fde)
{
    add((struct call){swvi_llvm_unwinder_sign, CALLER, .begin = fde}, FRAMES_ONE_FDE);
}

static void remove_fde(void *fde)
{
    withdraw((struct call){remove_fde_name, CALLER, .begin = fde});
}

static void add_section(void *section)
{
    add((struct call){add_section_name, CALLER, .begin = section}, FRAMES_SECTION);
}

static void remove_section(void *section)
{
    withdraw((struct call){remove_section_name, CALLER, .begin = section});
}

void swvi_agent_redirect_llvm_calls(uintptr_t address)
{
    static const struct swvi_hook hooks[] = {
        {.name = swvi_llvm_unwinder_sign, (void (*)(void))add_fde},
        {.name = remove_fde_name, (void (*)(void))remove_fde},
        {.name = add_section_name, (void (*)(void))add_section},
        {.name = remove_section_name, (void (*)(void))remove_section}};
    swvi_hooks_rebind_defined(address, hooks, ARRAY_LENGTH(hooks));
}
