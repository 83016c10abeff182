/* Any Lua call may raise an error and never return, so buffers are userdata that Lua collects. */
#include "bindings/lua/stacks.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include <lauxlib.h>

#include <stackweave/symbols.h>

#include "bindings/lua/fields.h"

#define FIRST_DEPTH 128
#define MAX_DEPTH 8192
#define LINES_AT_EACH_END 50

struct frames {
    swv_source_frame *at;
    int count;
    int end; /* enum swv_end */
    uint32_t flags;
};

/* One resolver serves every state for the life of the process, so each file is read only once. */
static _Atomic(swv_resolver *) shared_resolver;

/* Another thread may have held the resolver's lock at the fork, so the child cannot free it. */
static void forget_resolver(void)
{
    shared_resolver = NULL;
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, forget_resolver);
}

static swv_resolver *get_resolver(void)
{
    swv_resolver *ours = shared_resolver, *theirs = NULL;
    if (ours || swv_resolver_create(NULL, &ours) < 0 ||
        atomic_compare_exchange_strong(&shared_resolver, &theirs, ours))
        return ours;
    swv_resolver_destroy(ours);
    return theirs;
}

static const swv_stack *capture(lua_State *L)
{
    for (int depth = FIRST_DEPTH;; depth *= 8) {
        const swv_stack *stack = NULL;
        size_t size = SWV_CAPTURE_BYTES(depth);
        int count = swv_capture(NULL, NULL, lua_newuserdata(L, size), size, &stack);
        if (count < 0)
            luaL_error(L, "cannot capture the stack: %s", strerror(-count));
        else if (stack->end != SWV_END_DEPTH || depth >= MAX_DEPTH)
            return stack;
        lua_pop(L, 1);
    }
}

static struct frames resolve(lua_State *L, const swv_stack *stack)
{
    swv_resolver *resolver = get_resolver();
    struct frames frames = {NULL, 2 * (int)stack->frame_count, stack->end, stack->flags};
    for (int room = 0; frames.count > room;) {
        room = frames.count;
        frames.at = lua_newuserdata(L, (size_t)room * sizeof *frames.at);
        frames.count = swv_resolve(resolver, stack, frames.at, room);
    }
    if (frames.count < 0)
        luaL_error(L, "cannot name the stack's frames: %s", strerror(-frames.count));
    return frames;
}

static bool is_ours(const swv_source_frame *frame)
{
    uintptr_t here = (uintptr_t)is_ours;
    return frame->module && frame->module->start <= here && here < frame->module->end;
}

static bool is_level(const swv_source_frame *frame)
{
    return frame->vm_name || frame->kind != SWV_KIND_NATIVE;
}

/* Levels count as in the debug library: 0 is this module's function, and 1 is its caller. */
static struct frames frames_from(lua_State *L, lua_Integer level)
{
    struct frames frames = resolve(L, capture(L));
    int first = 0;
    for (int i = 0; i < frames.count && !(i && is_level(&frames.at[i - 1])); i++) {
        if (is_ours(&frames.at[i]))
            first = level ? i + 1 : i;
    }
    for (; level > 1 && first < frames.count; first++)
        level -= is_level(&frames.at[first]);
    bool at_level = level == 0;

    int kept = 0;
    for (int i = first; i < frames.count; i++) {
        /* Tail calls just outside the skipped levels say nothing about the script. */
        at_level |= !(frames.at[i].flags & (SWV_FRAME_RESTORED | SWV_FRAME_TAIL_GAP));
        if (at_level && !(frames.at[i].flags & SWV_FRAME_VM_INTERNAL))
            frames.at[kept++] = frames.at[i];
    }
    frames.count = kept;
    return frames;
}

/*
 * debug.traceback takes a coroutine as its first argument. Here that would be taken for an error
 * object and returned, and the mistake would pass unnoticed.
 */
static void refuse_coroutine(lua_State *L)
{
    luaL_argcheck(L, !lua_isthread(L, 1), 1,
                  "a coroutine cannot be given: only the running stack is known");
}

static lua_Integer check_level(lua_State *L, int index)
{
    lua_Integer level = luaL_optinteger(L, index, 1);
    luaL_argcheck(L, level >= 0, index, "the level is negative");
    return level;
}

static void set_integer(lua_State *L, const char *key, lua_Integer value)
{
    lua_pushinteger(L, value);
    lua_setfield(L, -2, key);
}

static void set_flag(lua_State *L, const char *key, bool value)
{
    lua_pushboolean(L, value);
    lua_setfield(L, -2, key);
}

static bool has_span(const swv_source_frame *frame)
{
    return frame->line && frame->line_end > frame->line;
}

/* As text, since the numbers of Lua 5.1 do not hold 64 bits. */
static void set_definition(lua_State *L, uint64_t definition)
{
    char text[17];
    snprintf(text, sizeof text, "%016" PRIx64, definition);
    set_string(L, "definition", text);
}

static void push_frame(lua_State *L, const swv_source_frame *frame)
{
    static const char *const kinds[] = {[SWV_KIND_NATIVE] = "native",
                                        [SWV_KIND_INTERPRETED] = "interpreted",
                                        [SWV_KIND_JIT] = "jit"};
    lua_createtable(L, 0, 12);
    set_string(L, "kind", frame->flags & SWV_FRAME_TAIL_GAP ? "gap" : kinds[frame->kind]);
    set_string(L, "name", frame->name ? frame->name : frame->vm_name);
    set_string(L, "lua_name", frame->vm_name);
    set_string(L, "source", frame->source);
    set_string(L, "module", frame->module ? frame->module->path : NULL);
    if (frame->line)
        set_integer(L, "line", frame->line);
    if (has_span(frame))
        set_integer(L, "line_end", frame->line_end);
    if (frame->source)
        set_integer(L, "first_line", frame->first_line);
    if (frame->kind != SWV_KIND_NATIVE && frame->definition)
        set_definition(L, frame->definition);
    if (frame->kind == SWV_KIND_NATIVE && frame->pc)
        set_integer(L, "pc", (lua_Integer)frame->pc);
    set_flag(L, "inlined", frame->flags & SWV_FRAME_INLINED);
    set_flag(L, "approximate", frame->flags & SWV_FRAME_APPROXIMATE);
    set_flag(L, "tail_caller", frame->flags & SWV_FRAME_RESTORED);
    set_flag(L, "unplaced", frame->flags & SWV_FRAME_UNPLACED);
}

/* Why frames are missing, or NULL. */
static const char *truncation(const struct frames *frames)
{
    if (frames->end != SWV_END_ROOT)
        return swv_end_name(frames->end);
    return frames->flags & SWV_STACK_VM_LOST ? "Lua frames could not be read" : NULL;
}

static int backtrace(lua_State *L)
{
    refuse_coroutine(L);
    struct frames frames = frames_from(L, check_level(L, 1));
    lua_createtable(L, frames.count, 1);
    for (int i = 0; i < frames.count; i++) {
        push_frame(L, &frames.at[i]);
        lua_rawseti(L, -2, i + 1);
    }
    set_string(L, "truncated", truncation(&frames));
    return 1;
}

static void add_place(luaL_Buffer *text, const swv_source_frame *frame)
{
    if (frame->source) {
        char line[32];
        if (has_span(frame))
            snprintf(line, sizeof line, ":%d-%d", frame->line, frame->line_end);
        else
            snprintf(line, sizeof line, ":%d", frame->line);
        luaL_addstring(text, frame->source);
        luaL_addstring(text, frame->line ? line : "");
    } else if (frame->module && frame->module->path[0]) {
        const char *slash = strrchr(frame->module->path, '/');
        luaL_addstring(text, "[");
        luaL_addstring(text, slash ? slash + 1 : frame->module->path);
        luaL_addstring(text, "]");
    } else {
        luaL_addstring(text, "[C]");
    }
}

static void add_line(luaL_Buffer *text, const swv_source_frame *frame)
{
    luaL_addstring(text, "\n\t");
    if (frame->flags & SWV_FRAME_TAIL_GAP) {
        luaL_addstring(text, "[tail calls]");
        return;
    }
    add_place(text, frame);
    luaL_addstring(text, ": in ");
    bool has_symbol = frame->name && !(frame->flags & SWV_FRAME_NO_SYMBOL && frame->vm_name);
    const char *name = has_symbol ? frame->name : frame->vm_name;
    luaL_addstring(text, name ? name : "?");
    if (has_symbol && frame->vm_name) {
        luaL_addstring(text, " (");
        luaL_addstring(text, frame->vm_name);
        luaL_addstring(text, ")");
    }
    luaL_addstring(text, frame->kind == SWV_KIND_JIT ? " [jit]" : "");
    luaL_addstring(text, frame->flags & SWV_FRAME_INLINED ? " [inlined]" : "");
    luaL_addstring(text, frame->flags & SWV_FRAME_RESTORED ? " [tail call]" : "");
    luaL_addstring(text, frame->flags & SWV_FRAME_APPROXIMATE ? " [approximate]" : "");
    luaL_addstring(text, frame->flags & SWV_FRAME_UNPLACED ? " [unplaced]" : "");
}

static int traceback(lua_State *L)
{
    refuse_coroutine(L);
    /* An error object passes through an xpcall handler untouched. */
    if (!lua_isnoneornil(L, 1) && !lua_isstring(L, 1)) {
        lua_settop(L, 1);
        return 1;
    }
    size_t length = 0;
    const char *message = lua_tolstring(L, 1, &length);
    struct frames frames = frames_from(L, check_level(L, 2));

    luaL_Buffer text;
    luaL_buffinit(L, &text);
    if (message) {
        luaL_addlstring(&text, message, length);
        luaL_addstring(&text, "\n");
    }
    luaL_addstring(&text, "stack traceback:");
    int skipped = frames.count - 2 * LINES_AT_EACH_END;
    for (int i = 0; i < frames.count; i++) {
        if (i == LINES_AT_EACH_END && skipped > 1) {
            char note[48];
            snprintf(note, sizeof note, "\n\t... (%d frames)", skipped);
            luaL_addstring(&text, note);
            i += skipped;
        }
        add_line(&text, &frames.at[i]);
    }
    if (truncation(&frames)) {
        luaL_addstring(&text, "\n\t[truncated: ");
        luaL_addstring(&text, truncation(&frames));
        luaL_addstring(&text, "]");
    }
    luaL_pushresult(&text);
    return 1;
}

void swvi_module_add_stacks(lua_State *L)
{
    set_function(L, "backtrace", backtrace);
    set_function(L, "traceback", traceback);
}
