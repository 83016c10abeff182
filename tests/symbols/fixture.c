#include "tests/symbols/fixture.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char buffer[SWV_CAPTURE_BYTES(MAX_FRAMES)];
static const swv_stack *captured;
static swv_resolver *resolver;
static struct seen seen;

bool have_tool(const char *name)
{
    struct run run = run_command(60, "command -v %s", name);
    bool found = run.status == 0;
    run_free(&run);
    return found;
}

void need_tool(const char *name)
{
    if (!have_tool(name)) {
        print_message("skipped: %s is not installed\n", name);
        skip();
    }
}

void shell(const char *format, ...)
{
    char command[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(command, sizeof command, format, arguments);
    va_end(arguments);
    struct run run = run_command(240, "%s", command);
    if (run.status != 0)
        fail_msg("%s\n%s", command, run.err);
    run_free(&run);
}

void write_source(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fprintf(
        file,
        "#ifdef __cplusplus\nextern \"C\" {\n#endif\n"
        "int probe(int), entry(int);\n"
        "#ifdef __cplusplus\n}\n#endif\n"
        "#define REAL __attribute__((noinline))\n"
        "#define INLINE static inline __attribute__((always_inline))\n"
        "#define AFTER(call) ({ int r_ = (call); __asm__ volatile(\"nop\" : \"+r\"(r_)); r_; })\n"
        "#line 1\n%s",
        text);
    assert_int_equal(fclose(file), 0);
}

void build(const char *name, const char *compiler_and_flags)
{
    int length = (int)strcspn(compiler_and_flags, " ");
    shell("%.*s -shared -fPIC -Wl,--build-id %s.c -o %s.so %s", length, compiler_and_flags, name,
          name, compiler_and_flags + length);
}

void *load(const char *name)
{
    char folder[PATH_MAX], path[2 * PATH_MAX];
    assert_non_null(getcwd(folder, sizeof folder));
    snprintf(path, sizeof path, "%s/%s.so", folder, name);
    void *library = dlopen(path, RTLD_LAZY);
    if (!library)
        fail_msg("%s", dlerror());
    return library;
}

void unload(void *library)
{
    assert_int_equal(dlclose(library), 0);
}

REAL_FRAME int probe(int value)
{
    assert_true(swv_capture(NULL, NULL, buffer, sizeof buffer, &captured) > 0);
    return value;
}

REAL_FRAME const swv_stack *capture_in(void *library, int argument)
{
    int (*entry)(int) = dlsym(library, "entry");
    captured = NULL;
    if (entry)
        entry(argument);
    assert_non_null(captured);
    return captured;
}

void fold(const swv_source_frame *frames, int count, char *text, size_t size)
{
    *text = 0;
    for (int i = count - 1; i >= 0; i--) {
        size_t length = strlen(text);
        snprintf(text + length, size - length, "%s%s%s%s", frames[i].name ? frames[i].name : "?",
                 frames[i].flags & SWV_FRAME_RESTORED ? " (tail call)" : "",
                 frames[i].flags & SWV_FRAME_INLINED ? "_[i]" : "", i ? ";" : "");
    }
}

static void note_warning(const char *message, void *user)
{
    (void)user;
    size_t length = strlen(seen.warnings);
    snprintf(seen.warnings + length, sizeof seen.warnings - length, "%s\n", message);
    seen.warning_count++;
}

/* Frames outside the fixture are left out, which saves reading libc's debug file each time. */
static size_t copy_fixture_frames(const swv_stack *stack, swv_frame *frames)
{
    size_t count = 0;
    const swv_frame *frame = swv_stack_next(stack, NULL);
    while ((frame = swv_stack_next(stack, frame)) && frame->function_start != (uintptr_t)capture_in)
        frames[count++] = *frame;
    assert_non_null(frame);
    return count;
}

const struct seen *resolve_captured(const swv_stack *stack, const swv_resolver_options *options)
{
    swv_resolver_options ours = options ? *options : (swv_resolver_options){.size = sizeof ours};
    ours.warn = note_warning;
    memset(&seen, 0, sizeof seen);
    swv_resolver_destroy(resolver);
    assert_int_equal(swv_resolver_create(&ours, &resolver), 0);
    struct swvi_process *process =
        swvi_process_open(resolver, &(struct swvi_process_desc){.pid = getpid()});
    static swv_frame frames[MAX_FRAMES];
    struct swvi_source_stack out = {0};
    assert_int_equal(swvi_resolve(process, frames, copy_fixture_frames(stack, frames), &out), 0);
    assert_in_range(out.count, 1, MAX_FRAMES);
    seen.count = (int)out.count;
    memcpy(seen.frames, out.frames, out.count * sizeof *out.frames);
    free(out.frames);
    fold(seen.frames, seen.count, seen.text, sizeof seen.text);
    return &seen;
}

const struct seen *run_library(const char *name, int argument)
{
    void *library = load(name);
    const struct seen *result = resolve_captured(capture_in(library, argument), NULL);
    unload(library);
    return result;
}
