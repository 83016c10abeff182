#include "tests/hosts/lua/jit/family.h"

#include <lauxlib.h>
#include <luajit.h>
#include <lualib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <stackweave/lua.h>

#define WARM_ROUNDS 6000
#define STAMP 0x5eed

static int burn(int value)
{
    for (volatile int i = 0; i < 20; i++)
        continue;
    return value;
}

static int burn_in_c(lua_State *L)
{
    burn((int)lua_tointeger(L, 1));
    return 0;
}

static void check(lua_State *L, int status)
{
    if (status == 0)
        return;
    fprintf(stderr, "%s\n", lua_tostring(L, -1));
    exit(1);
}

static int fact(lua_State *L, const char *name)
{
    lua_getfield(L, 1, name);
    int value = (int)lua_tointeger(L, -1);
    lua_pop(L, 1);
    return value;
}

static void read_facts(lua_State *L, struct program *program)
{
    program->kind_count = fact(L, "kind_count");
    program->calls_lua = fact(L, "calls_lua");
    program->hot_line = fact(L, "hot_line");
    program->call_line = fact(L, "call_line");
    program->helpers_first = fact(L, "helpers_first");
    program->callee_line = fact(L, "callee_line");
    program->run_line = fact(L, "run_line");
    program->loop_first = fact(L, "loop_first");
    program->loop_last = fact(L, "loop_last");
    lua_getfield(L, 1, "kind");
    snprintf(program->kind, sizeof program->kind, "%s", lua_tostring(L, -1));
    lua_getfield(L, 1, "owners");
    for (int line = 1; line < FAMILY_MAX_LINES; line++) {
        lua_rawgeti(L, -1, line);
        program->owners[line] = (int)lua_tointeger(L, -1);
        lua_pop(L, 1);
    }
    lua_settop(L, 1);
}

void family_open(struct program *program, int seed, int size, bool compile)
{
    lua_State *L = luaL_newstate();
    *program = (struct program){.state = L, .seed = seed, .size = size};
    luaL_openlibs(L);
    if (!compile)
        luaJIT_setmode(L, 0, LUAJIT_MODE_ENGINE | LUAJIT_MODE_OFF);
    check(L, luaL_loadfile(L, FAMILY_PATH));
    lua_pushinteger(L, seed);
    check(L, lua_pcall(L, 1, 1, 0));
    read_facts(L, program);

    lua_getfield(L, 1, "text");
    check(L, luaL_loadbuffer(L, lua_tostring(L, 2), lua_objlen(L, 2), "=program"));
    lua_pushnumber(L, (double)(uintptr_t)burn);
    lua_pushcfunction(L, burn_in_c);
    lua_pushinteger(L, size);
    check(L, lua_pcall(L, 3, 1, 0));
    for (int rounds = 0; compile && rounds < WARM_ROUNDS; rounds += size)
        family_run(program);
}

void family_run(struct program *program)
{
    lua_State *L = program->state;
    lua_pushvalue(L, 3);
    lua_pushinteger(L, program->size);
    lua_pushinteger(L, program->seed);
    lua_call(L, 2, 0);
}

static int line_in(uint32_t constant)
{
    return constant >> 16 == STAMP ? (int)(constant & 0xffff) : 0;
}

#ifdef __aarch64__
/* The line in the stamp at pc, which is an eor with the constant in a register; or 0. */
static int stamped_line(const mcontext_t *machine)
{
    uint32_t word = *(const uint32_t *)machine->pc;
    if (word >> 24 != 0x4a || word & 1U << 21)
        return 0;
    int line = line_in((uint32_t)machine->regs[word >> 16 & 31]);
    return line ? line : line_in((uint32_t)machine->regs[word >> 5 & 31]);
}
#else
/* The line in the stamp at pc, which is "xor register, constant"; or 0. */
static int stamped_line(const mcontext_t *machine)
{
    const uint8_t *code = (const uint8_t *)machine->gregs[REG_RIP];
    uint32_t constant;
    code += (code[0] & 0xf0) == 0x40;
    if (code[0] != 0x81 || (code[1] & 0xf8) != 0xf0)
        return 0;
    memcpy(&constant, code + 2, sizeof constant);
    return line_in(constant);
}
#endif

static int last_line(const swv_frame *frame)
{
    return frame->line_end ? frame->line_end : frame->line;
}

static bool holds(const swv_frame *frame, int line)
{
    return frame->line <= line && line <= last_line(frame);
}

static bool is_within(const struct program *program, const swv_frame *frame)
{
    if (frame->first_line != program->run_line)
        return frame->line >= program->helpers_first;
    return frame->line >= program->loop_first && last_line(frame) <= program->loop_last;
}

struct sample {
    const swv_frame *leaf, *run; /* the innermost Lua frame, and that of the loop's function */
    bool in_trace;
    bool in_callee; /* of the trace, and not one of the interpreter's own routines */
};

static struct sample read_sample(const struct program *program, const swv_stack *stack)
{
    struct sample sample = {0};
    bool interpreting = false;
    for (const swv_frame *frame = NULL; (frame = swv_stack_next(stack, frame));) {
        if (frame->kind != SWV_KIND_NATIVE && frame->source) {
            sample.leaf = sample.leaf ? sample.leaf : frame;
            sample.run = frame->first_line == program->run_line ? frame : sample.run;
        } else if (!sample.leaf) {
            interpreting |= frame->flags & SWV_FRAME_VM_INTERNAL;
            sample.in_callee = true;
        }
    }
    sample.in_trace = sample.leaf && sample.leaf->kind == SWV_KIND_JIT;
    sample.in_callee &= sample.in_trace && !interpreting;
    return sample;
}

/* A frame of the right function must hold the line, and any other must be marked. */
static bool is_true(const struct program *program, struct sample sample, int line, bool is_hot)
{
    if (is_hot && sample.run && !holds(sample.run, program->call_line))
        return false;
    if (sample.leaf->first_line == program->owners[line])
        return holds(sample.leaf, line);
    return sample.leaf->flags & SWV_FRAME_APPROXIMATE;
}

static void count_hot(const struct program *program, const swv_frame *leaf, struct score *score)
{
    score->hot++;
    score->hot_within += is_within(program, leaf);
    if (!holds(leaf, program->hot_line) && !holds(leaf, program->callee_line))
        return;
    score->hot_held++;
    score->hot_alone += !leaf->line_end;
    score->hot_lines += last_line(leaf) - leaf->line + 1;
}

void family_judge(const struct program *program, const ucontext_t *context, struct score *score)
{
    static char buffer[SWV_CAPTURE_BYTES(128)];
    const swv_stack *stack;
    if (swv_capture(context, NULL, buffer, sizeof buffer, &stack) < 0)
        abort();
    struct sample sample = read_sample(program, stack);
    if (!sample.leaf || stack->activity == SWV_ACTIVITY_COMPILER)
        return;
    score->samples++;
    score->within += is_within(program, sample.leaf);
    score->compiled += sample.in_trace;
    score->marked += !!(sample.leaf->flags & SWV_FRAME_APPROXIMATE);

    int stamp = sample.in_trace ? stamped_line(&context->uc_mcontext) : 0;
    bool is_hot = sample.in_callee || stamp == program->hot_line;
    int line = sample.in_callee ? program->callee_line : stamp;
    score->stamps += stamp != 0;
    if (is_hot)
        count_hot(program, sample.leaf, score);
    bool is_right = !line || is_true(program, sample, line, is_hot);
    if (!is_right && score->untrue++ == 0) {
        dprintf(STDERR_FILENO, "seed %d: line %d is running\n", program->seed, line);
        swv_stack_print(stack, STDERR_FILENO);
    }
}

void family_add(struct score *total, const struct score *score)
{
    total->samples += score->samples;
    total->within += score->within;
    total->compiled += score->compiled;
    total->marked += score->marked;
    total->stamps += score->stamps;
    total->hot += score->hot;
    total->hot_within += score->hot_within;
    total->hot_held += score->hot_held;
    total->hot_alone += score->hot_alone;
    total->hot_lines += score->hot_lines;
    total->untrue += score->untrue;
}
