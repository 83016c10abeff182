/* All that stackweave is told about Toy. The rest is the seal in toy_interpret. */
#include <errno.h>

#include <stackweave/stackweave.h>

#include "toy.h"

#define FRAME(field) offsetof(struct toy_frame, field)
#define FUNCTION(field) offsetof(struct toy_function, field)

int toy_weave_interpreter(void)
{
    int32_t run = (int32_t)toy_interpret(NULL, 0); /* where it keeps its struct toy_run */
    swv_interpreter_desc desc = {
        .size = sizeof desc,
        .name = "toy",
        .start = (const void *)toy_interpret,
        .first = {.cfa_offset = run + (int32_t)offsetof(struct toy_run, first)},
        .last = {.cfa_offset = run + (int32_t)offsetof(struct toy_run, last)},
        .seal = {.cfa_offset = run + (int32_t)offsetof(struct toy_run, seal)},
        .stride = sizeof(struct toy_frame),
        .flags = SWV_INTERPRETER_FOLD | SWV_INTERPRETER_EXACT_SEAL,
        .function_name = {2, {FRAME(function), FUNCTION(name)}},
        .source = {3, {FRAME(function), FUNCTION(toy), offsetof(struct toy, source)}},
        .first_line = {2, {FRAME(function), FUNCTION(line)}},
        .line = {2, {FRAME(op), offsetof(struct toy_op, line)}}};
    int error = swv_interpreter_register(&desc, NULL);
    return error && error != -EEXIST ? error : swv_ffi_attach();
}

int toy_weave_code(struct toy_function *function, const struct toy_code *code)
{
    swv_code_desc desc = {.size = sizeof desc,
                          .start = code->bytes,
                          .length = code->length,
                          .name = function->name,
                          .shape = SWV_SHAPE_FIXED,
                          .frame_size = code->frame_size,
                          .body_offset = code->body_offset,
                          .returns = &code->return_offset,
                          .return_count = 1,
                          .source = function->toy->source,
                          .first_line = function->line,
                          .lines = code->lines,
                          .line_count = code->line_count,
                          .inlined = code->inlined,
                          .inlined_count = code->inlined_count,
                          .publish = function->toy->publish};
    return swv_code_register(&desc, &function->registration);
}

void toy_unweave_code(struct toy_function *function)
{
    swv_code_unregister(function->registration);
}
