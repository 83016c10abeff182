/*
 * Learns a build of LuaJIT from a private state, and proves it: the code that reads frames in a
 * handler must agree with the VM's own debug library, and with jit.util about a trace.
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/util.h"
#include "hosts/lua/jit/bracket.h"
#include "hosts/lua/jit/describe.h"
#include "hosts/lua/jit/machine.h"
#include "hosts/lua/jit/names.h"
#include "hosts/lua/jit/stretch.h"
#include "hosts/lua/recognise.h"
#include "hosts/table.h"

#define GLOBAL_STATE_SEARCHED 512
#define GLOBAL_STATE_MAX 16384
#define VM_STATE_OFFSET 184 /* unless the code says otherwise */
#define VM_STATE_IN_C (~1)
#define CAPTURE_BYTES SWV_CAPTURE_BYTES(32)

/*
 * Makes the calls that the C side checks. Its arguments are the two probes, which are C functions
 * of ours that capture the stack, and whether it may compile a trace. It returns the names of the
 * built-in functions.
 */
static const char script[] =
    "local check_frames, check_trace, may_compile = ...\n"
    "if jit.version_num < 20100 then error('it is older than LuaJIT 2.1', 0) end\n"
    "local util = require 'jit.util'\n"
    "local function frames()\n"
    "  local text = ''\n"
    "  for level = 3, 99 do\n"
    "    local info = debug.getinfo(level, 'nSl')\n"
    "    if not info then return text end\n"
    "    text = text .. ('%s:%d:%d '):format(info.name or '?', math.max(info.linedefined, 0),\n"
    "                                        math.max(info.currentline, 0))\n"
    "  end\n"
    "end\n"
    "local function expect() return (frames()) end\n"
    "local function inner(...)\n"
    "  check_frames(expect(), debug.getregistry())\n"
    "end\n"
    "local object = {field = function() inner(1, 2) end}\n"
    "function global() object.field() end\n"
    "local long = loadstring('return function()' .. ('\\n'):rep(300) .. 'global() end', "
    "'=long')()\n"
    "coroutine.wrap(function()\n"
    "  local unused, callee = 0, long\n"
    "  assert(pcall(function() local own = callee; own() end))\n"
    "end)()\n"

    "if may_compile == 1 and jit.status() then\n"
    "  local function inlined(i)\n"
    "    if i < 0 then return 0 end\n"
    "    return i\n"
    "  end\n"
    "  local sum = 0\n"
    "  for i = 1, 300 do sum = sum + inlined(i % 7) + #('' .. i .. i) end\n"
    /* Counters of calls and of loops are shared, so a function may have been compiled first. */
    "  local loop = 1\n"
    "  while util.traceinfo(loop + 1) and util.traceinfo(loop).linktype ~= 'loop' do\n"
    "    loop = loop + 1\n"
    "  end\n"
    "  local code, address = util.tracemc(loop)\n"
    "  if code then check_trace(address, #code, util.funcinfo(inlined).linedefined) end\n"
    "  jit.off()\n"
    "end\n"

    "local best = {}\n"
    "local function add(name, value)\n"
    "  local info = type(value) == 'function' and util.funcinfo(value)\n"
    "  local key = info and (info.ffid or info.bytecodes and info.linedefined < 0 and name)\n"
    "  local old = key and best[key]\n"
    "  if key and (not old or #name < #old or #name == #old and name < old) then\n"
    "    best[key] = name\n"
    "  end\n"
    "end\n"
    "local function add_all(prefix, library)\n"
    "  for name, value in pairs(library) do add(prefix .. tostring(name), value) end\n"
    "end\n"
    "add_all('', _G)\n"
    "for name in ('coroutine table string math io os debug bit'):gmatch '%S+' do\n"
    "  add_all(name .. '.', _G[name])\n"
    "end\n"
    "for _, name in ipairs{'flush', 'on', 'off'} do add('jit.' .. name, jit[name]) end\n"
    "add_all('file:', getmetatable(io.stdout))\n"
    "add('ipairs iterator', ipairs{})\n"
    "add('string.gmatch iterator', (''):gmatch '')\n"
    "add('coroutine.wrap', coroutine.wrap(add))\n"
    "if package.preload.ffi then\n"
    "  local ffi = require 'ffi'\n"
    "  add_all('ffi.', ffi)\n"
    "  add_all('cdata.', debug.getmetatable(ffi.new 'int'))\n"
    "  add('ffi.C.__index', debug.getmetatable(ffi.C).__index)\n"
    "end\n"
    /* Each name follows a byte with its id. Those of bytecode have id 0, and come last. */
    "local with_id, bytecode = {}, {}\n"
    "for key, name in pairs(best) do\n"
    "  if key == name then bytecode[#bytecode + 1] = '\\0' .. name .. '\\0'\n"
    "  else with_id[#with_id + 1] = string.char(key) .. name .. '\\0' end\n"
    "end\n"
    "table.sort(with_id)\n"
    "table.sort(bytecode)\n"
    "return table.concat(with_id) .. table.concat(bytecode)\n";

typedef struct lua_State lua_State;
typedef int lua_function(lua_State *state);
typedef void *allocator(void *user, void *block, size_t old_size, size_t size);

struct api {
    lua_State *(*luaL_newstate)(void);
    void (*luaL_openlibs)(lua_State *);
    int (*luaL_loadbuffer)(lua_State *, const char *, size_t, const char *);
    int (*lua_cpcall)(lua_State *, lua_function *, void *);
    void (*lua_call)(lua_State *, int, int);
    void (*lua_close)(lua_State *);
    void (*lua_pushcclosure)(lua_State *, lua_function *, int);
    void (*lua_pushnumber)(lua_State *, double);
    const char *(*lua_tolstring)(lua_State *, int, size_t *);
    double (*lua_tonumber)(lua_State *, int);
    const void *(*lua_topointer)(lua_State *, int);
};

struct calibration {
    struct api api;
    const struct swvi_binary *binary;
    struct lj_vm vm;
    lua_State *state;    /* the thread that is calling a probe */
    uintptr_t global;    /* set once frames are proved */
    const char *missing; /* the first thing that could not be found */
    bool named;
    struct allocation {
        allocator *function;
        void *user;
    } own; /* the VM's allocator, while ours stands in for it */
    char buffer[CAPTURE_BYTES];
};

/* The VM passes the probes no pointer of ours, so they find the calibration here. */
static SIGNAL_SAFE_TLS struct calibration *current;

static const char *find_api(const struct swvi_binary *binary, struct api *api)
{
#define FIND(name)                                                             \
    if (!(api->name = (__typeof__(api->name))swvi_binary_find(binary, #name))) \
    return #name
    FIND(luaL_newstate);
    FIND(luaL_openlibs);
    FIND(luaL_loadbuffer);
    FIND(lua_cpcall);
    FIND(lua_call);
    FIND(lua_close);
    FIND(lua_pushcclosure);
    FIND(lua_pushnumber);
    FIND(lua_tolstring);
    FIND(lua_tonumber);
    FIND(lua_topointer);
#undef FIND
    return NULL;
}

static struct lj_extent function_extent(const struct swvi_binary *binary, uintptr_t address)
{
    uintptr_t start;
    size_t length;
    if (address < binary->module.start || address >= binary->module.end ||
        swv_function_range(address, &start, &length) != 0)
        return (struct lj_extent){0, 0};
    return (struct lj_extent){(uint32_t)(start - binary->module.bias), (uint32_t)length};
}

static uint32_t offset_of_word(const struct lj_reader *reader, uintptr_t global, uint64_t word)
{
    for (uint32_t offset = 0; offset < GLOBAL_STATE_SEARCHED; offset += sizeof word) {
        if (lj_value(reader, lj_word(reader, global + offset)) == word)
            return offset;
    }
    return 0;
}

static const char *find_offsets(struct calibration *c, const struct lj_reader *reader, int index,
                                uintptr_t global)
{
    struct lj_build *build = &c->vm.build;
    uintptr_t dispatch, registry = (uintptr_t)c->api.lua_topointer(c->state, 2);
    if (!swv_walk_reg(reader->walk, index, LJ_STATE_REG, &dispatch) ||
        dispatch - global > GLOBAL_STATE_MAX)
        return "the global state's register";
    build->dispatch = (uint32_t)(dispatch - global);
    build->vmstate = VM_STATE_OFFSET;
    build->registry = offset_of_word(reader, global, lj_tagged(registry, LJ_TABLE));

    const char *missing = swvi_lj_map_code(build, c->vm.bias);
    if (missing)
        return missing;
    if (!lj_within(&c->vm, build->interpreter, lj_word(reader, global + build->dispatch)))
        return "the dispatch table";
    /*
     * The current thread's field comes just before jit_base. It cannot be searched for by its
     * value, since the VM's string buffers also point to the thread.
     */
    build->current_thread =
        build->jit_base ? build->jit_base - (uint32_t)lj_reference_size(reader) : 0;
    if (!build->registry || (int32_t)lj_word(reader, global + build->vmstate) != VM_STATE_IN_C ||
        (build->jit_base &&
         lj_reference(reader, global + build->current_thread) != (uintptr_t)c->state))
        return "the global state's fields";
    return NULL;
}

/* Whether the frames under the probe read as the debug library listed them. */
static bool frames_match(const struct lj_reader *reader, struct lj_cursor cursor,
                         const char *expected)
{
    struct lj_frame frame = {0}, caller;
    struct lj_chunk chunk = {0};
    if (swvi_lj_step(reader, &cursor, &frame) != LJ_STEP_FRAME)
        return false;
    while (*expected) {
        if (swvi_lj_step(reader, &cursor, &frame) != LJ_STEP_FRAME)
            return false;
        caller = (struct lj_frame){.base = cursor.base, .pc = cursor.pc};
        bool has_caller = cursor.pc && swvi_lj_function_at(reader, cursor.base, &caller.function);
        struct lj_naming naming = {
            .reader = reader, .frame = &frame, .caller = has_caller ? &caller : NULL};
        struct swvi_name name;
        swv_vm_frame read;
        swvi_lj_describe(&naming, &chunk, &name, &read);
        char text[LJ_NAME_SIZE + 32];
        size_t length = (size_t)snprintf(text, sizeof text, "%s:%d:%d ",
                                         read.name ? read.name : "?", read.first_line, read.line);
        if (strncmp(text, expected, length) != 0)
            return false;
        expected += length;
    }
    return cursor.cframe == 0;
}

/* The probe's first argument is a string, whose text follows its header. */
static bool find_model(struct calibration *c, const struct lj_reader *reader)
{
    struct lj_thread thread;
    c->vm.build.is_narrow = lj_is_narrow_thread(c->state);
    if (!swvi_lj_read_thread(reader, (uintptr_t)c->state, &thread))
        return false;
    uintptr_t size = (uintptr_t)c->api.lua_tolstring(c->state, 1, NULL) -
                     lj_object(lj_slot(reader, thread.base), LJ_STRING);
    c->vm.build.string_size = (uint8_t)size;
    return size >= LJ_MIN_STRING_SIZE && size <= sizeof(struct lj_string);
}

static const char *prove_frames(struct calibration *c, const struct lj_reader *reader)
{
    struct lj_cursor cursor;
    if (!find_model(c, reader) || !swvi_lj_open(reader, (uintptr_t)c->state, &cursor) ||
        !cursor.cframe)
        return "a thread of a known layout";

    int index = 0;
    const swv_frame *frame;
    while ((frame = swv_walk_frame(reader->walk, index)) && frame->sp != cursor.cframe)
        index++;
    if (!frame || frame->cfa != cursor.cframe + LJ_CFRAME_SIZE)
        return "an interpreter frame of the usual size, with unwind data";
    c->vm.build.interpreter = function_extent(c->binary, frame->pc);

    const char *missing = find_offsets(c, reader, index, cursor.global);
    if (missing)
        return missing;
    if (!frames_match(reader, cursor, c->api.lua_tolstring(c->state, 1, NULL)))
        return "frames that agree with its debug library";
    c->global = cursor.global;
    return NULL;
}

/* Whether some address in the trace leads to a snapshot that shows the function it inlined. */
static bool shows_inlined(const struct lj_reader *reader, const struct lj_compiled *compiled,
                          int32_t first_line)
{
    const struct lj_trace *trace = &compiled->trace;
    for (uint32_t offset = 0; offset < trace->code_size; offset++) {
        struct lj_snapshot snapshot;
        struct lj_frame frame;
        struct lj_bracket bracket =
            swvi_lj_bracket(reader, compiled, trace->code + offset, LJ_WAITS_FOR_NOTHING);
        if (bracket.first == bracket.last &&
            swvi_lj_open_snapshot(reader, trace, bracket.first, &snapshot) &&
            lj_is_inlined(&snapshot))
            return swvi_lj_step_inlined(reader, &snapshot, &frame) == LJ_STEP_FRAME &&
                   frame.function.proto.first_line == first_line &&
                   swvi_lj_line(reader, &frame.function, frame.pc) == first_line + 1 &&
                   !lj_is_inlined(&snapshot);
    }
    return false;
}

/* Whether the trace is where jit.util says, and its snapshots are in one of the known forms. */
static bool trace_matches(struct calibration *c, const struct lj_reader *reader)
{
    struct lj_build *build = &c->vm.build;
    uintptr_t address = (uintptr_t)c->api.lua_tonumber(c->state, 1);
    struct lj_compiled compiled = {.global = c->global, .in_trace = true};
    const struct lj_trace *trace = &compiled.trace;
    if (!swvi_lj_find_trace(reader, c->global, address, &compiled.trace) ||
        trace->code != address || trace->code_size != (uint32_t)c->api.lua_tonumber(c->state, 2))
        return false;
    build->has_old_ir = !swvi_lj_has_usual_ir(reader, trace);
    build->has_usual_ir = swvi_lj_has_usual_ir(reader, trace);
    for (build->snapshot_form = 0; build->snapshot_form < LJ_SNAPSHOT_FORMS;
         build->snapshot_form++) {
        if (build->snapshot_form == LJ_SNAPSHOTS_UNPLACED)
            build->exit_stubs = swvi_lj_find_exit_stubs(reader, c->global);
        if (swvi_lj_read_trace(reader, trace->at, &compiled.trace) &&
            shows_inlined(reader, &compiled, (int32_t)c->api.lua_tonumber(c->state, 3)))
            return true;
    }
    return false;
}

static int walk_frames(swv_walk *walk, void *user)
{
    struct calibration *c = user;
    c->missing = prove_frames(c, &(struct lj_reader){walk, &c->vm, true, false, NULL});
    return 0;
}

static int walk_trace(swv_walk *walk, void *user)
{
    struct calibration *c = user;
    if (!c->missing && !trace_matches(c, &(struct lj_reader){walk, &c->vm, true, false, NULL}))
        c->missing = "traces that agree with jit.util";
    return 0;
}

static int probe(lua_State *state, swv_walk_fn *walk)
{
    /* What is remembered of one build must not answer for the next. */
    swv_capture_options options = {
        .size = sizeof options, .flags = SWV_CAPTURE_UNCACHED, .walk = walk, .user = current};
    const swv_stack *stack;
    current->state = state;
    swv_capture(NULL, &options, current->buffer, sizeof current->buffer, &stack);
    return 0;
}

static int check_frames(lua_State *state)
{
    return probe(state, walk_frames);
}

static int check_trace(lua_State *state)
{
    return probe(state, walk_trace);
}

/*
 * LuaJIT ends the process if it cannot make its code executable. Where that is forbidden, the
 * script must not compile, and the program can have no traces to read either.
 */
static bool may_make_code(void)
{
    void *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED)
        return false;
    bool allowed = mprotect(page, 1, PROT_READ | PROT_EXEC) == 0;
    munmap(page, 1);
    return allowed;
}

/* Names that do not fit are left to the search of package.loaded. */
static void keep_names(struct lj_build *build, const char *list, size_t size)
{
    size_t used = 1;
    for (const char *end = list + size; list < end;) {
        uint8_t id = (uint8_t)*list++;
        size_t length = strlen(list) + 1;
        if (used + length >= sizeof build->names)
            break;
        if (!build->name_at[id])
            build->name_at[id] = (uint16_t)used;
        memcpy(build->names + used, list, length);
        used += length;
        list += length;
    }
}

static int run_script(lua_State *state)
{
    const struct api *api = &current->api;
    api->luaL_openlibs(state);
    if (api->luaL_loadbuffer(state, script, sizeof script - 1, "=calibration") != 0)
        return 0;
    api->lua_pushcclosure(state, check_frames, 0);
    api->lua_pushcclosure(state, check_trace, 0);
    api->lua_pushnumber(state, may_make_code());
    api->lua_call(state, 3, 1);
    size_t size;
    const char *names = api->lua_tolstring(state, -1, &size);
    keep_names(&current->vm.build, names, size);
    current->named = true;
    return 0;
}

static uintptr_t stack_of(const lua_State *state)
{
    return lj_is_narrow_thread(state) ? ((const struct lj_narrow_thread *)state)->stack
                                      : ((const struct lj_thread *)state)->stack;
}

static NOINLINE void *allocate(void *user, void *block, size_t old_size, size_t size)
{
    struct calibration *c = user;
    if (block && size && stack_of(c->state) == (uintptr_t)block)
        swvi_resizers_learn(c->binary, &c->vm.build.resizers);
    return c->own.function(c->own.user, block, old_size, size);
}

/* The allocator is the first function that the global state points to. Its argument follows. */
static struct allocation *find_allocation(const struct calibration *c)
{
    uintptr_t global = lj_is_narrow_thread(c->state)
                           ? ((const struct lj_narrow_thread *)c->state)->global
                           : ((const struct lj_thread *)c->state)->global;
    for (uintptr_t at = global; at < global + c->vm.build.vmstate; at += sizeof at) {
        struct allocation *allocation = (struct allocation *)at;
        uintptr_t function = (uintptr_t)allocation->function;
        struct lj_extent extent = function_extent(c->binary, function);
        if (extent.length && c->vm.bias + extent.start == function)
            return allocation;
    }
    return NULL;
}

/* The recursion grows the stack, and the garbage makes the collector shrink it. */
static int move_stack(lua_State *state)
{
    static const char moves[] = "local function deep(n) if n > 0 then deep(n - 1) end end\n"
                                "deep(200)\n"
                                "for _ = 1, 2000 do local _ = {} end\n";
    if (current->api.luaL_loadbuffer(state, moves, sizeof moves - 1, "=calibration") == 0)
        current->api.lua_call(state, 0, 0);
    return 0;
}

/*
 * Only the VM's own allocator is sure to give addresses that fit its references, so ours is put in
 * front of it. That is done in place, since a program with hidden symbols has no lua_setallocf.
 */
static void learn_resizers(struct calibration *c)
{
    c->state = c->api.luaL_newstate();
    if (!c->state)
        return;
    struct allocation *allocation = find_allocation(c);
    if (allocation) {
        c->own = *allocation;
        *allocation = (struct allocation){allocate, c};
        c->api.lua_cpcall(c->state, move_stack, NULL);
        *allocation = c->own;
    }
    c->api.lua_close(c->state);
}

static int run(struct calibration *c, struct swvi_learned *learned)
{
    const char *absent = find_api(c->binary, &c->api);
    if (absent) {
        snprintf(learned->reason, sizeof learned->reason, "it does not export %s", absent);
        return -ENOTSUP;
    }
    lua_State *state = c->api.luaL_newstate();
    if (!state)
        return -ENOMEM;
    current = c;
    c->missing = "a stack that can be captured";
    int status = c->api.lua_cpcall(state, run_script, NULL);
    const char *error = status ? c->api.lua_tolstring(state, -1, NULL) : NULL;
    if (!c->named)
        snprintf(learned->reason, sizeof learned->reason, "it cannot run the probe: %s",
                 error ? error : "it does not compile");
    else if (c->missing)
        snprintf(learned->reason, sizeof learned->reason, "calibration could not find %s",
                 c->missing);
    c->api.lua_close(state);
    bool proved = c->named && !c->missing;
    if (proved)
        learn_resizers(c);
    current = NULL;
    return proved ? 0 : -ENOTSUP;
}

static int calibrate(const struct swvi_binary *binary, struct swvi_learned *learned)
{
    static const char *const entries[LJ_API_ENTRIES] = {"lua_call", "lua_pcall", "lua_cpcall",
                                                        "lua_resume"};
    struct calibration *c = calloc(1, sizeof *c);
    learned->size = sizeof(struct lj_build);
    learned->data = calloc(1, learned->size);
    if (!c || !learned->data) {
        free(c);
        return -ENOMEM;
    }
    struct lj_build *build = &c->vm.build;
    c->binary = binary;
    c->vm.bias = binary->module.bias;
    build->module = (struct lj_extent){(uint32_t)(binary->module.start - binary->module.bias),
                                       (uint32_t)(binary->module.end - binary->module.start)};
    for (size_t i = 0; i < LJ_API_ENTRIES; i++)
        build->api_entries[i] =
            function_extent(binary, (uintptr_t)swvi_binary_find(binary, entries[i]));

    int error = run(c, learned);
    if (!error) {
        memcpy(learned->data, build, sizeof *build);
        snprintf(learned->name, sizeof learned->name, "LuaJIT 2.1%s",
                 build->is_narrow ? " without GC64" : "");
    }
    free(c);
    return error;
}

const struct swvi_host swvi_luajit_host = {.name = "LuaJIT",
                                           .landmark = LUA_LANDMARK,
                                           .recognise = swvi_is_luajit,
                                           .runs_vm = true,
                                           .calibrate = calibrate,
                                           .describe = swvi_lj_describe_vm,
                                           .if_refused = LUA_IF_REFUSED};
