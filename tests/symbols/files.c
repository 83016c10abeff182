/* Debug information in the forms that it comes in; files that are lost, replaced or corrupt. */
#include <arpa/inet.h>
#include <dlfcn.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "symbols/image.h"
#include "symbols/process.h"
#include "tests/symbols/fixture.h"

static const char source[] = "INLINE int within(int x) { return AFTER(probe(x)); }\n"
                             "REAL static int leaf(int x) { return within(x + 1); }\n"
                             "REAL static int hop(int x) { return leaf(x + 2); }\n"
                             "int entry(int x) { return AFTER(hop(x)); }\n";
#define WHOLE "entry;hop (tail call);leaf;within_[i]"
#define SYMBOLS_ONLY "entry;hop (tail call);[tail calls];leaf"

#define SPLIT "objcopy --only-keep-debug t.so t.debug && strip t.so"
#define LINK SPLIT " && objcopy --add-gnu-debuglink=t.debug t.so"
#define BUILD_ID "id=$(readelf -n t.so | sed -n 's/.*Build ID: //p')"
#define FILE_BY_BUILD_ID                                                    \
    BUILD_ID " && rest=${id#??} && mkdir -p root/.build-id/${id%$rest} && " \
             "mv t.debug root/.build-id/${id%$rest}/$rest.debug"

static const swv_resolver_options with_root = {sizeof with_root,
                                               .debug_dirs = (const char *[]){"root", NULL}};

static void make(const char *compiler, const char *afterwards)
{
    write_source("t.c", source);
    build("t", compiler);
    shell("%s", afterwards);
}

static const struct seen *run_with(const swv_resolver_options *options)
{
    void *library = load("t");
    const struct seen *seen = resolve_captured(capture_in(library, 0), options);
    unload(library);
    return seen;
}

static void assert_whole(const struct seen *seen)
{
    assert_string_equal(seen->warnings, "");
    assert_string_equal(seen->text, WHOLE);
    for (int i = 0; i < seen->count; i++) {
        assert_int_equal(seen->frames[i].line, i + 1);
        assert_string_equal(basename(seen->frames[i].source), "t.c");
        assert_int_equal(seen->frames[i].source[0], '/');
    }
}

static void assert_offsets(const struct seen *seen)
{
    assert_int_equal(seen->count, 2);
    for (int i = 0; i < seen->count; i++) {
        assert_true(seen->frames[i].flags & SWV_FRAME_NO_SYMBOL);
        assert_contains(seen->frames[i].name, "t.so+0x");
    }
    assert_int_equal(seen->warning_count, 1);
    assert_contains(seen->warnings, "deleted or replaced");
}

struct form {
    const char *tool, *compiler, *afterwards;
};

static void a_form_gives_every_frame(void **state)
{
    const struct form *form = *state;
    need_tool(form->tool);
    make(form->compiler, form->afterwards);
    assert_whole(run_with(&with_root));
}

#define DWZ "cp t.so twin.so && dwz -m shared.debug t.so twin.so"
#define FORM(name, ...)                                                                            \
    {                                                                                              \
        name, a_form_gives_every_frame, enter_scratch_folder, leave_scratch_folder, &(struct form) \
        {                                                                                          \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }

static void mini_debug_info_gives_symbols(void **state)
{
    (void)state;
    make("gcc -O2 -g", SPLIT " && strip -g t.debug && xz t.debug && "
                             "objcopy --add-section .gnu_debugdata=t.debug.xz t.so");
    assert_string_equal(run_with(NULL)->text, SYMBOLS_ONLY);
    shell("head -c 200 t.debug.xz >cut && objcopy --update-section .gnu_debugdata=cut t.so");
    const struct seen *seen = run_with(NULL);
    assert_int_equal(seen->warning_count, 1);
    assert_contains(seen->warnings, "MiniDebugInfo");
    assert_contains(seen->text, "entry;t.so+0x");
}

static void a_missing_dwo_file_is_stated(void **state)
{
    (void)state;
    make("gcc -O2 -g -gsplit-dwarf", "rm *.dwo");
    const struct seen *seen = run_with(NULL);
    assert_string_equal(seen->text, SYMBOLS_ONLY);
    assert_int_equal(seen->warning_count, 1);
    assert_contains(seen->warnings, ".dwo");
}

static void a_dwz_file_of_another_build_is_refused(void **state)
{
    (void)state;
    need_tool("dwz");
    make("gcc -O2 -g",
         "sed s/within/rogue1/g t.c >u.c && gcc -O2 -g -shared -fPIC u.c -o u.so && " DWZ
         " && cp u.so twin.so && dwz -m shared.debug u.so twin.so");
    const struct seen *seen = run_with(NULL);
    assert_string_equal(seen->text, SYMBOLS_ONLY);
    assert_int_equal(seen->warning_count, 1);
    shell("rm shared.debug");
    seen = run_with(NULL);
    assert_string_equal(seen->text, "entry;hop (tail call);leaf");
    assert_contains(seen->warnings, "dwz file is missing");
}

#define OTHER_BUILD(flags, output)                                                         \
    "sed 's/leaf/lie1/g; s/entry/lie22/g' t.c >u.c && gcc -O2 -g -shared -fPIC u.c " flags \
    " -o " output

static void a_debug_file_of_another_build_is_refused(void **state)
{
    (void)state;
    const char *const compilers[] = {"gcc -O2 -g", "gcc -O2 -g -Wl,--build-id=none"};
    for (size_t i = 0; i < ARRAY_LENGTH(compilers); i++) {
        make(compilers[i], LINK " && " OTHER_BUILD("", "t.debug"));
        const struct seen *seen = run_with(NULL);
        assert_null(strstr(seen->text, "lie"));
        assert_int_equal(seen->warning_count, 1);
        assert_contains(seen->warnings, "t.debug: the debug file is from another build");
    }
}

static swv_frame leaf_frame(const swv_stack *stack)
{
    return *swv_stack_next(stack, swv_stack_next(stack, NULL));
}

/* With no process to ask, as when the recorder meets a sample after its process has gone. */
static const char *name_after(const char *compiler, bool opened, const char *change)
{
    make(compiler, "true");
    void *library = load("t");
    swv_frame frame = leaf_frame(capture_in(library, 0));
    unload(library);
    struct swvi_process_desc desc = {0};
    clock_gettime(CLOCK_REALTIME, &desc.started);
    usleep(20000); /* a file's times are as coarse as the kernel's tick */
    swv_resolver *resolver;
    assert_int_equal(swv_resolver_create(&with_root, &resolver), 0);
    struct swvi_process *process = swvi_process_open(resolver, &desc);
    if (opened) /* as by a search for a tail caller */
        swvi_module_try_locate(swvi_process_module(process, frame.module));
    shell("%s", change);
    struct swvi_source_stack out = {0};
    assert_int_equal(swvi_resolve(process, &frame, 1, &out), 0);
    static char text[256];
    fold(out.frames, (int)out.count, text, sizeof text);
    free(out.frames);
    swv_resolver_destroy(resolver);
    return text;
}

static void a_lost_binary_is_matched_by_build_id_or_left_as_offsets(void **state)
{
    (void)state;
    const char *with_id = "gcc -O2 -g", *without_id = "gcc -O2 -g -Wl,--build-id=none";
    assert_string_equal(name_after(with_id, true, "rm t.so"), "leaf;within_[i]");
    assert_string_equal(name_after(with_id, false, "cp t.so new && mv new t.so"),
                        "leaf;within_[i]");
    assert_string_equal(name_after(without_id, false, "true"), "leaf;within_[i]");
    assert_contains(name_after(with_id, false, "rm t.so"), "t.so+0x");
    assert_contains(name_after(with_id, false, OTHER_BUILD("", "t.so")), "t.so+0x");
    assert_contains(name_after(with_id, true, OTHER_BUILD("", "u.so") " && cat u.so >t.so"),
                    "t.so+0x");
    assert_contains(name_after(with_id, true, ": >t.so"), "t.so+0x");
    assert_contains(name_after(with_id, false, "rm t.so && mkfifo t.so"), "t.so+0x");
    shell("rm t.so");
    assert_contains(name_after(without_id, false, OTHER_BUILD("-Wl,--build-id=none", "t.so")),
                    "t.so+0x");
    assert_string_equal(name_after(with_id, false, SPLIT " && " FILE_BY_BUILD_ID " && rm t.so"),
                        "leaf;within_[i]");
}

static void a_running_binary_is_followed_but_never_mistaken(void **state)
{
    (void)state;
    make("gcc -O2 -g", "true");
    void *library = load("t");
    shell("mv t.so moved.so && " OTHER_BUILD("", "t.so"));
    assert_whole(resolve_captured(capture_in(library, 0), NULL));
    shell("rm moved.so");
    const struct seen *seen = resolve_captured(capture_in(library, 0), NULL);
    /* Only a privileged process may open a deleted file through /proc. */
    if (seen->warning_count)
        assert_offsets(seen);
    else
        assert_whole(seen);
    unload(library);
}

static GElf_Shdr section_of(const char *path, const char *name)
{
    struct image image;
    GElf_Shdr header = {0};
    elf_version(EV_CURRENT);
    assert_int_equal(swvi_image_open(&image, path), 0);
    assert_non_null(swvi_image_section(&image, name, &header));
    swvi_image_close(&image);
    return header;
}

static void a_corrupt_file_costs_its_own_names_and_one_warning(void **state)
{
    (void)state;
    make("gcc -O2 -g", LINK);
    size_t size;
    char *good = read_file("t.debug", &size);
    const char *const names[] = {".debug_info", ".debug_abbrev",   ".debug_line",
                                 ".debug_str",  ".debug_line_str", ".symtab"};
    for (size_t i = 0; i <= ARRAY_LENGTH(names); i++) {
        write_file("t.debug", good, size);
        char *bad = read_file("t.debug", NULL);
        if (i < ARRAY_LENGTH(names)) {
            GElf_Shdr section = section_of("t.debug", names[i]);
            memset(bad + section.sh_offset, 0xee, section.sh_size);
        }
        write_file("t.debug", bad, i < ARRAY_LENGTH(names) ? size : size / 2);
        free(bad);
        const struct seen *seen = run_with(NULL);
        assert_int_equal(seen->warning_count, 1);
        assert_contains(seen->warnings, "t.debug: ");
        assert_contains(seen->warnings, "corrupt");
        assert_contains(seen->text, "entry;");
    }
    free(good);
}

/* The binary is damaged once it has been unloaded, so every part of it is fair game. */
static void damage_at_random(const char *compiler, int rounds)
{
    make(compiler, "true");
    void *library = load("t");
    const swv_stack *stack = capture_in(library, 0);
    unload(library);
    size_t size;
    char *bytes = read_file("t.so", &size), *bad = read_file("t.so", NULL);
    uint64_t seed = 1;
    for (int round = 0; round < rounds; round++) {
        memcpy(bad, bytes, size);
        for (int i = 0; i < 24; i++)
            bad[next_random(&seed) % size] = (char)next_random(&seed);
        write_file("t.so", bad, size);
        const struct seen *seen = resolve_captured(stack, NULL);
        int physical = 0;
        for (int i = 0; i < seen->count; i++) {
            assert_non_null(seen->frames[i].name);
            physical += !!(seen->frames[i].flags & SWV_FRAME_PHYSICAL);
        }
        assert_int_equal(physical, 2);
        assert_in_range(seen->warning_count, 0, 1);
    }
    free(bytes);
    free(bad);
}

static void random_damage_does_no_harm(void **state)
{
    (void)state;
    damage_at_random("gcc -O2 -g -Wl,-z,noseparate-code", 1500);
    damage_at_random("gcc -O2 -g -gz=zlib -Wl,-z,noseparate-code", 500);
}

static void *serve_debug_file(void *listener)
{
    struct pollfd waiting = {*(int *)listener, POLLIN, 0};
    int client = poll(&waiting, 1, 60000) == 1 ? accept(waiting.fd, NULL, NULL) : -1;
    char request[4096];
    size_t size;
    char *body = read_file("served", &size);
    if (client >= 0 && read(client, request, sizeof request) > 0) {
        dprintf(client, "HTTP/1.1 200 OK\r\nContent-Length: %zu\r\n\r\n", size);
        send(client, body, size, MSG_NOSIGNAL);
    }
    close(client);
    free(body);
    return NULL;
}

static void a_server_is_asked_only_on_request(void **state)
{
    (void)state;
    make("gcc -O2 -g", SPLIT " && mv t.debug served");
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t length = sizeof address;
    assert_int_equal(bind(listener, (struct sockaddr *)&address, length), 0);
    assert_int_equal(listen(listener, 4), 0);
    assert_int_equal(getsockname(listener, (struct sockaddr *)&address, &length), 0);
    char url[64];
    snprintf(url, sizeof url, "http://127.0.0.1:%d", ntohs(address.sin_port));
    setenv("DEBUGINFOD_URLS", url, 1);
    setenv("DEBUGINFOD_CACHE_PATH", "cache", 1);
    setenv("no_proxy", "127.0.0.1", 1);

    assert_contains(run_with(NULL)->text, "t.so+0x");
    assert_int_equal(accept(listener, NULL, NULL), -1);
    assert_int_equal(errno, EAGAIN);

    const swv_resolver_options asking = {sizeof asking, .flags = SWV_RESOLVE_DEBUGINFOD};
    if (dlopen("libdebuginfod.so.1", RTLD_LAZY)) {
        pthread_t server;
        assert_int_equal(pthread_create(&server, NULL, serve_debug_file, &listener), 0);
        const struct seen *seen = run_with(&asking);
        pthread_join(server, NULL);
        assert_whole(seen);
    } else {
        assert_contains(run_with(&asking)->warnings, "is not installed");
    }
    unsetenv("DEBUGINFOD_URLS");
    close(listener);
}

static void files_may_outnumber_descriptors(void **state)
{
    (void)state;
    enum {
        LIMIT = 40
    };
    make("gcc -O2 -g", "seq 60 | xargs -I{} cp t.so {}.so");
    struct rlimit old;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &old), 0);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){LIMIT, old.rlim_max}), 0);
    swv_resolver *resolver;
    assert_int_equal(swv_resolver_create(NULL, &resolver), 0);
    int readable = 0;
    for (int i = 1; i <= 60; i++) {
        char path[16];
        snprintf(path, sizeof path, "%d.so", i);
        struct swvi_file_report report;
        readable += swvi_file_inspect(resolver, path, &report) == 0 && report.debug_info;
    }
    swv_resolver_destroy(resolver);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &old), 0);
    assert_int_equal(readable, 60);
}

static void a_file_is_inspected(void **state)
{
    (void)state;
    make("gcc -O2 -g", "strip -g t.so -o symbols.so && strip t.so -o bare.so && " LINK);
    swv_resolver *resolver;
    assert_int_equal(swv_resolver_create(NULL, &resolver), 0);
    struct swvi_file_report report;
    assert_int_equal(swvi_file_inspect(resolver, "t.so", &report), 0);
    assert_true(report.build_id && report.symbols && report.debug_info);
    assert_contains(report.debug_path, "/t.debug");
    assert_int_equal(swvi_file_inspect(resolver, "symbols.so", &report), 0);
    assert_true(report.symbols && !report.debug_info && !report.debug_path);
    assert_int_equal(swvi_file_inspect(resolver, "bare.so", &report), 0);
    assert_true(report.build_id && !report.symbols);
    assert_int_equal(swvi_file_inspect(resolver, "t.c", &report), -ENOEXEC);
    assert_int_equal(swvi_file_inspect(resolver, "absent", &report), -ENOENT);
    swv_resolver_destroy(resolver);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FORM("debuglink", "gcc", "gcc -O2 -g", LINK),
        FORM("debuglink in .debug, with no build ID", "gcc", "gcc -O2 -g -Wl,--build-id=none",
             LINK " && mkdir .debug && mv t.debug .debug"),
        FORM("build-ID folder", "gcc", "gcc -O2 -g", SPLIT " && " FILE_BY_BUILD_ID),
        FORM("unstripped copy in a debug folder", "gcc", "gcc -O2 -g",
             "mkdir root && cp t.so root && strip t.so"),
        FORM("compressed", "gcc", "gcc -O2 -g -gz=zlib", "true"),
        FORM("compressed the old way", "gcc", "gcc -O2 -g",
             "objcopy --compress-debug-sections=zlib-gnu t.so"),
        FORM("gcc's split DWARF 5", "gcc", "gcc -O2 -g -gsplit-dwarf", "true"),
        /* In one section, gcc 12 starts a range list with (0, 0), which ends it for any reader. */
        FORM("gcc's split DWARF 4", "gcc", "gcc -O2 -gdwarf-4 -gsplit-dwarf -ffunction-sections",
             "true"),
        FORM("gcc's LTO", "gcc", "gcc -O2 -g -flto", "true"),
        FORM("dwz", "dwz", "gcc -O2 -g", DWZ),
        FORM("dwz in an unpacked package", "dwz", "gcc -O2 -g",
             DWZ " -M /usr/lib/debug/.dwz/a/t.debug && mkdir -p root/.dwz/a && "
                 "mv shared.debug root/.dwz/a/t.debug && " SPLIT " && " FILE_BY_BUILD_ID),
        FORM("clang with no aranges", "clang", "clang -O2 -g -ffunction-sections",
             "! readelf -S t.so | grep aranges"),
        FORM("clang's split DWARF", "clang", "gcc",
             "clang -O2 -g -gsplit-dwarf -ffunction-sections -fPIC -c t.c && clang -shared t.o -o "
             "t.so"),
        FORM("clang's LTO", "ld.lld", "clang -O2 -g -flto=thin -fuse-ld=lld", "true"),
        fixture_test(mini_debug_info_gives_symbols),
        fixture_test(a_missing_dwo_file_is_stated),
        fixture_test(a_dwz_file_of_another_build_is_refused),
        fixture_test(a_debug_file_of_another_build_is_refused),
        fixture_test(a_lost_binary_is_matched_by_build_id_or_left_as_offsets),
        fixture_test(a_running_binary_is_followed_but_never_mistaken),
        fixture_test(a_corrupt_file_costs_its_own_names_and_one_warning),
        fixture_test(random_damage_does_no_harm),
        fixture_test(a_server_is_asked_only_on_request),
        fixture_test(files_may_outnumber_descriptors),
        fixture_test(a_file_is_inspected),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
