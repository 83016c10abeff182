/*
 * A JIT that gives its unwind data to whichever unwinder it is linked with. What it prints on
 * stdout must not depend on the agent. On stderr it says which stubs our captures get through.
 */
#include <dlfcn.h>
#include <execinfo.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/jitreg/import/stub_frames.h"

#define PUBLIC __attribute__((visibility("default")))
#define WEAK PUBLIC __attribute__((weak))

void __register_frame(void *begin), __register_frame_table(void *begin);
void __register_frame_info(void *begin, void *storage);
void __register_frame_info_table(void *begin, void *storage);
void __register_frame_info_bases(void *begin, void *storage, void *text, void *data);
void __register_frame_info_table_bases(void *begin, void *storage, void *text, void *data);
void __deregister_frame(void *begin);
void *__deregister_frame_info(void *begin), *__deregister_frame_info_bases(void *begin);
WEAK void __unw_add_dynamic_fde(void *fde);
WEAK void __unw_remove_dynamic_fde(void *fde);
WEAK void __unw_add_dynamic_eh_frame_section(void *section);
WEAK void __unw_remove_dynamic_eh_frame_section(void *section);

PUBLIC void calls(void);
PUBLIC void churn(void);
PUBLIC void publishes(void);

#define FENCE_BYTES 256

static _Alignas(4096) uint8_t section[SECTION_BYTES(3) + FENCE_BYTES];
static char *code;

static void count_frames(void)
{
    void *pcs[32];
    printf("backtrace: %d\n", backtrace(pcs, 32));
}

static void show(const char *call)
{
    fprintf(stderr, "%s:", call);
    for (size_t i = 0; i < 3; i++)
        if (is_described(code + i * STUB_STRIDE))
            fprintf(stderr, " %zu", i);
    fprintf(stderr, "\n");
    ((call_stub_fn *)(code + STUB_STRIDE))(count_frames);
}

static void print_result(const void *result)
{
    printf("returned %lu\n", (unsigned long)result % 4096);
}

void calls(void)
{
    static void *storage[16], *table[] = {section, NULL};
    code = generate_stubs(section, 3);
    printf("probes: %d %d\n", __unw_add_dynamic_fde != NULL,
           dlsym(RTLD_DEFAULT, "__unw_add_dynamic_fde") != NULL);
    __register_frame(fde_of(section, 1));
    show("fde");
    __deregister_frame(fde_of(section, 1));
    __register_frame_info(section, storage);
    show("info");
    print_result(__deregister_frame_info(section));
    __register_frame_info_bases(section, storage, section + 1, section + 2);
    show("bases");
    print_result(__deregister_frame_info_bases(section));
    __register_frame_table(table);
    show("table");
    __deregister_frame(table);
    __register_frame_info_table(table, storage);
    show("info_table");
    print_result(__deregister_frame_info(table));
    __register_frame_info_table_bases(table, storage, section + 1, section + 2);
    show("table_bases");
    print_result(__deregister_frame_info_bases(table));
    if (__unw_add_dynamic_fde) {
        __unw_add_dynamic_fde(fde_of(section, 1));
        show("unw_fde");
        __unw_remove_dynamic_fde(fde_of(section, 1));
        /* LLVM 14 reads past the terminator and any zeros, until it meets a damaged record. */
        memset(section + SECTION_BYTES(3), 1, FENCE_BYTES);
        __unw_add_dynamic_eh_frame_section(section);
        show("unw_section");
        __unw_remove_dynamic_eh_frame_section(section);
    }
    show("none");
}

/* We publish to libgcc by the same calls that the agent stands in front of. */
void publishes(void)
{
    swv_code *handle;
    code = generate_stubs(section, 3);
    swv_code_desc desc = describe_call_stub(code + STUB_STRIDE, "published");
    desc.publish = SWV_PUBLISH_LIBGCC;
    printf("%d\n", swv_code_register(&desc, &handle));
    show("published");
    __register_frame(section);
    show("both");
    __deregister_frame(section);
    printf("%d\n", swv_code_unregister(handle));
    show("none");
}

static _Atomic int rounds, failures;

static void *register_for_ever(void *unused)
{
    uint8_t own[SECTION_BYTES(40)];
    char *stubs = generate_stubs(own, 40);
    for (;; rounds++) {
        __register_frame(own);
        failures += !is_described(stubs);
        __deregister_frame(own);
    }
    return unused;
}

/* Forks, and then exits, while other threads are in these calls. The unwinder must have no lock. */
void churn(void)
{
    code = generate_stubs(section, 3);
    if (!freopen("/dev/null", "w", stdout))
        abort();
    pthread_t thread;
    for (int i = 0; i < 3; i++)
        pthread_create(&thread, NULL, register_for_ever, NULL);
    for (int i = 0, status = 0; i < 40; i++, failures += status != 0) {
        for (int seen = rounds; rounds < seen + 3;)
            usleep(100);
        if (fork() == 0) {
            __register_frame(section);
            _exit(!is_described(code));
        }
        wait(&status);
    }
    fprintf(stderr, "failures: %d\n", failures);
}
