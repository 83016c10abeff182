/* The JIT: a few instructions for each word, with short callees inlined. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "toy.h"

#define CODE_SIZE 4096 /* no word takes more than 60 bytes */
#define MAX_INLINED_OPS 8

struct compiler {
    struct toy_code code;
    int op_count; /* emitted or still to be */
};

static bool can_inline(const struct compiler *compiler, const struct toy_function *callee, int slot)
{
    return callee->op_count <= MAX_INLINED_OPS && slot + callee->slot_count <= TOY_MAX_SLOTS &&
           compiler->op_count + callee->op_count <= TOY_MAX_OPS;
}

/* A word that emitted nothing gives up its entry, because offsets must rise. */
static void note_line(struct toy_code *code, int32_t line, uint32_t inlined)
{
    if (code->line_count && code->lines[code->line_count - 1].code_offset == code->length)
        code->line_count--;
    code->lines[code->line_count++] =
        (swv_code_line){.code_offset = code->length, .line = line, .inlined = inlined};
}

/* The argument is in slot `base`, and the result is left there. */
static void compile_body(struct compiler *compiler, const struct toy_function *function, int base,
                         uint32_t inlined)
{
    struct toy_code *code = &compiler->code;
    compiler->op_count += function->op_count;
    for (int i = 0, top = base; i < function->op_count; i++) {
        const struct toy_op *op = &function->ops[i];
        note_line(code, op->line, inlined);
        if (op->code == TOY_NUMBER) {
            toy_emit_number(code, ++top, op->number);
        } else if (op->code == TOY_ARGUMENT) {
            toy_emit_copy(code, ++top, base);
        } else if (op->code <= TOY_MULTIPLY) {
            toy_emit_arithmetic(code, --top, op->code);
        } else if (op->code == TOY_FOREIGN) {
            toy_emit_call(code, top, (uintptr_t)toy_call_foreign, op);
        } else if (op->code == TOY_RETURN) {
            toy_emit_copy(code, base, top);
        } else if (can_inline(compiler, op->function, top)) {
            code->inlined[code->inlined_count++] =
                (swv_code_inline){.name = op->function->name,
                                  .first_line = op->function->line,
                                  .call_line = op->line,
                                  .caller = inlined};
            compile_body(compiler, op->function, top, code->inlined_count);
        } else {
            toy_emit_call(code, top, (uintptr_t)toy_call, op->function);
        }
    }
}

void toy_compile(struct toy_function *function)
{
    char *memory =
        mmap(NULL, CODE_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return;
    struct compiler compiler = {.code.bytes = (uint8_t *)memory};
    toy_emit_enter(&compiler.code);
    compile_body(&compiler, function, 0, 0);
    toy_emit_leave(&compiler.code, 0);
    __builtin___clear_cache(memory, memory + compiler.code.length);

    int error = toy_weave_code(function, &compiler.code);
    if (error) {
        fprintf(stderr, "cannot register %s: %s\n", function->name, strerror(-error));
        munmap(memory, CODE_SIZE);
        return;
    }
    function->compiled = (toy_callback *)memory;
    if (mprotect(memory, CODE_SIZE, PROT_READ | PROT_EXEC) != 0)
        toy_discard(function);
}

void toy_discard(struct toy_function *function)
{
    if (!function->compiled)
        return;
    toy_unweave_code(function);
    munmap((void *)function->compiled, CODE_SIZE);
    function->compiled = NULL;
}
