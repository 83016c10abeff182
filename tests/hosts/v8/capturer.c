/* An addon that gives a script its own woven stack, as JSON. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include <stackweave/faults.h>
#include <stackweave/hosts.h>

#include "base/util.h"
#include "tests/hosts/v8/node_api.h"

static void print_text(FILE *file, const char *key, const char *text)
{
    fprintf(file, "\"%s\":\"", key);
    for (; text && *text; text++)
        fprintf(file,
                (unsigned char)*text < ' ' || *text == '"' || *text == '\\' ? "\\u%04x" : "%c",
                *text);
    fputs("\",", file);
}

static void print_stack(FILE *file, const swv_stack *stack)
{
    const char *separator = "";
    fprintf(file, "{\"marks\":%" PRIu32 ",\"frames\":[", stack->flags);
    for (const swv_frame *frame = NULL; (frame = swv_stack_next(stack, frame));) {
        if (!frame->vm || frame->flags & SWV_FRAME_VM_INTERNAL)
            continue;
        fprintf(file, "%s{", separator);
        print_text(file, "name", frame->name);
        print_text(file, "source", frame->source);
        fprintf(file,
                "\"line\":%" PRId32 ",\"firstLine\":%" PRId32 ",\"tier\":%d,\"inlined\":%d,"
                "\"approximate\":%d,\"definition\":\"%" PRIx64 "\"}",
                frame->line, frame->first_line, frame->tier, !!(frame->flags & SWV_FRAME_INLINED),
                !!(frame->flags & SWV_FRAME_APPROXIMATE), frame->definition);
        separator = ",";
    }
    fputs("]}", file);
}

/* The first capture may fill the caches, the second uses them, and the third does without. */
static napi_value capture(napi_env env, napi_callback_info info)
{
    (void)info;
    static char buffers[3][SWV_CAPTURE_BYTES(1024)];
    static volatile size_t count = ARRAY_LENGTH(buffers); /* so that there is one call, not three */
    const swv_stack *stacks[ARRAY_LENGTH(buffers)] = {0};
    for (size_t i = 0; i < count; i++) {
        swv_capture_options options = {.size = sizeof options,
                                       .flags = i == 2 ? SWV_CAPTURE_UNCACHED : 0};
        swv_capture(NULL, &options, buffers[i], sizeof buffers[i], &stacks[i]);
    }
    char *text = NULL;
    size_t size;
    FILE *file = stacks[0] ? open_memstream(&text, &size) : NULL;
    napi_value result = NULL;
    if (file) {
        print_stack(file, stacks[0]);
        fclose(file);
    }
    if (!file || !swv_stack_equal(stacks[0], stacks[1]) || !swv_stack_equal(stacks[0], stacks[2]))
        napi_throw_error(env, NULL, "the captures failed, or a cache changed the answer");
    else
        napi_create_string_utf8(env, text, size, &result);
    free(text);
    return result;
}

napi_value napi_register_module_v1(napi_env env, napi_value exports)
{
    swv_host_status status = {.size = sizeof status};
    swv_decoder_load();
    swv_fault_recovery_install();
    if (swv_hosts_attach(&status) < 0)
        napi_throw_error(env, NULL, status.reason);
    export_function(env, exports, "capture", capture);
    return exports;
}
