/*
 * Calibration runs scripts in a private state. They call the probe, a C function of ours, in every
 * way that the VM can make a call, and the probe looks at the stack each time. The first script
 * proves a layout (prove.h), and the second shows what the compiler did with the VM (learn.h).
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/util.h"
#include "hosts/lua/puc/describe.h"
#include "hosts/lua/puc/learn.h"
#include "hosts/lua/puc/prove.h"
#include "hosts/lua/recognise.h"
#include "hosts/table.h"

#define RESERVE_BYTES 256

/*
 * What the probe is asked to do: its first argument. When the probe is called as a metamethod or an
 * iterator, that argument is not one of these numbers, which counts as PROBE_CALL.
 */
enum request {
    PROBE_CALL = 0,
    PROBE_PROOF = 1,
    PROBE_COLLECTING = 2, /* from now on, only the collector frees memory */
    PROBE_FINALIZING = 3, /* from now on, only the collector calls the probe */
    PROBE_UNLISTED = 4,   /* the other arguments are the UNLISTED_* functions */
    /* Use lua_call and lua_pcall as a host would: the VM's libraries may have them inlined. */
    PROBE_CALL_BACK = 5,
    PROBE_FREE /* from the allocator */
};

static const char exercise[] =
    "local probe, string, table, coroutine = ...\n"
    "coroutine = coroutine or _G.coroutine\n"
    "local function lua() probe() end\n"
    "local function every_call()\n"
    "  lua(); (function() return probe() end)()\n"
    "  for _, f in ipairs{probe, lua} do\n"
    "    local meta = {}\n"
    "    for _, event in ipairs{'index', 'newindex', 'call', 'add', 'unm', 'concat', 'len',\n"
    "                           'eq', 'lt', 'le', 'band'} do meta['__' .. event] = f end\n"
    "    local a, b = setmetatable({}, meta), setmetatable({}, meta)\n"
    "    a.x = a.x; a[1] = a[b]; a()\n"
    "    local _ = {a + b, a + 1, a + 0.5, -a, a .. b, #a, a == b, a < b, a <= b}\n"
    "    pcall(function() return a < 1 end)\n"
    "    for _ in f do end\n"
    "    pcall(f); probe(5, f, f)\n"
    "    xpcall(function() for _ = {}, 1 do end end, f)\n"
    "    xpcall(function() for _ = 1, {} do end end, f)\n"
    "    xpcall(function() return 1 + {} end, f)\n"
    "    xpcall(error, f)\n"
    "    if string then string.gsub('a', 'a', f) end\n"
    "    if table then table.sort({a, b, a, b}, f) end\n"
    "  end\n"
    "end\n"
    "every_call()\n"
    "if coroutine then\n"
    "  coroutine.wrap(every_call)()\n"
    "  local co = coroutine.create(function()\n"
    "    coroutine.yield(); lua(); pcall(function() coroutine.yield(); lua(); error() end); lua()\n"
    "  end)\n"
    "  for _ = 1, 3 do coroutine.resume(co) end\n"
    "  pcall(function() coroutine.wrap(probe)() end)\n"
    "end\n"
    "if _VERSION >= 'Lua 5.4' then\n"
    "  load('local _ <close> = setmetatable({}, {__close = ...})')(lua)\n"
    "end\n"
    "probe(4, coroutine and coroutine.wrap(lua), string and string.gmatch('', ''), (ipairs{}))\n"
    "local function deep(n) if n > 0 then deep(n - 1) end end\n"
    "deep(60)\n"
    "if string then pcall(string.byte, string.rep('a', 1000), 1, -1) end\n"
    "local function litter()\n"
    "  collectgarbage(); probe(2)\n"
    "  for _ = 1, 2000 do local _ = {} end\n"
    "  probe(3)\n"
    "end\n"
    "litter()\n"
    "local function finalize(f)\n"
    "  if newproxy then getmetatable(newproxy(true)).__gc = f\n"
    "  else setmetatable({}, {__gc = f}) end\n"
    "end\n"
    "finalize(probe); finalize(lua); collectgarbage(); collectgarbage()\n"
    "if _VERSION >= 'Lua 5.4' then collectgarbage('generational'); litter() end\n";

typedef struct lua_State lua_State;
typedef int c_function(lua_State *state);
typedef void *allocator(void *user, void *block, size_t old_size, size_t size);
typedef const char *chunk_reader(lua_State *state, void *user, size_t *size);

/* Later versions add arguments at the end, which earlier ones ignore. */
struct api {
    lua_State *(*newstate)(allocator *allocate, void *user, unsigned seed);
    void (*close)(lua_State *state);
    int (*load)(lua_State *state, chunk_reader *read, void *user, const char *name,
                const char *mode);
    int (*pcall)(lua_State *state, int arguments, int results, int handler, intptr_t context,
                 void *continuation);
    void (*call)(lua_State *state, int arguments, int results, intptr_t context,
                 void *continuation);
    void (*pushcclosure)(lua_State *state, c_function *function, int upvalues);
    void (*pushnil)(lua_State *state);
    const char *(*tolstring)(lua_State *state, int index, size_t *length);
    const void *(*topointer)(lua_State *state, int index);
    c_function *open_base, *open_string, *open_table, *open_coroutine;
};

struct session {
    struct api api;
    struct learner learner;
    unsigned version;
    bool proved, reached_entry;
    const void *proved_state; /* a lua_State, once its layout is known */
    enum request phase;
    unsigned frees;
    bool out_of_memory;
    void *reserve; /* for the first allocation that fails */
    /* The rest is about the call of the probe that is running. */
    enum request request;
    lua_State *state;
    uintptr_t table;
    uintptr_t probe_frame, entry_frame;
    char buffer[SWV_CAPTURE_BYTES(128)];
};

/* Only the calibrating thread calls the probe, and never from a handler. */
static __thread struct session *current;

static int probe(lua_State *state);

static int find_frame(swv_walk *walk, uintptr_t address)
{
    for (int index = 0; index < swv_walk_depth(walk); index++)
        if (address >= swv_walk_frame(walk, index)->sp &&
            address < swv_walk_frame(walk, index)->cfa)
            return index;
    return -1;
}

static void prove(struct session *session, struct observation *seen)
{
    struct build *build = &session->learner.build;
    for (uint32_t i = 0; i < swvi_puc_layout_count && !session->proved; i++) {
        build->layout = i;
        seen->reader.layout = &swvi_puc_layouts[i];
        session->proved = seen->reader.layout->version == session->version &&
                          swvi_puc_prove(seen, (uintptr_t)probe);
    }
    if (!session->proved)
        return;
    session->proved_state = session->state;
    swvi_puc_prove_tables(seen, build, session->table, (uintptr_t)probe);
    swvi_puc_learn_interpreter(&session->learner, seen);
    swvi_puc_learn_calls(&session->learner, seen, ROLE_PLUMBING);
}

/* The unlisted functions are the probe's arguments, from the second on. */
static void learn_unlisted(struct learner *learner, const struct observation *seen)
{
    struct thread thread;
    struct call call;
    if (!swvi_puc_thread(&seen->reader, seen->state, false, &thread))
        return;
    swvi_puc_call(&seen->reader, &thread, thread.top_call, &call);
    for (size_t i = 0; i < UNLISTED_COUNT; i++) {
        struct value value;
        struct function function;
        if (swvi_puc_value(&seen->reader, call.slot + (2 + i) * SLOT_SIZE, &value) &&
            swvi_puc_function(&seen->reader, value, false, &function) && function.is_c)
            learner->build.unlisted[i] = (uint32_t)(function.body - learner->binary->module.bias);
    }
}

static int observe(swv_walk *walk, void *user)
{
    struct session *session = user;
    struct learner *learner = &session->learner;
    struct observation seen = {
        .reader = {.walk = walk,
                   .depth = swv_walk_depth(walk),
                   .layout = &swvi_puc_layouts[learner->build.layout],
                   .build = &learner->build,
                   .bias = learner->binary->module.bias,
                   .unsure = session->request == PROBE_PROOF},
        .state = (uintptr_t)session->state,
        .probe = find_frame(walk, session->probe_frame),
        .entry = find_frame(walk, session->entry_frame),
    };
    if (seen.probe < 0 || seen.entry < 0)
        return 0;
    session->reached_entry = true;
    if (session->request == PROBE_PROOF)
        prove(session, &seen);
    else if (session->request == PROBE_UNLISTED)
        learn_unlisted(learner, &seen);
    else if (session->request == PROBE_FREE)
        swvi_puc_learn_collector(learner, &seen);
    else
        swvi_puc_learn_calls(learner, &seen,
                             session->phase == PROBE_FINALIZING ? ROLE_COLLECTOR : ROLE_PLUMBING);
    return 0;
}

static void look(struct session *session, enum request request, void *frame)
{
    swv_capture_options options = {.size = sizeof options, .walk = observe, .user = session};
    const swv_stack *stack;
    session->request = request;
    session->probe_frame = (uintptr_t)frame;
    swv_capture(NULL, &options, session->buffer, sizeof session->buffer, &stack);
}

static NOINLINE int probe(lua_State *state)
{
    struct session *session = current;
    /* The number is read as text, since each build chooses the C types of Lua's numbers. */
    const char *argument = session->api.tolstring(state, 1, NULL);
    enum request request = PROBE_CALL;
    if (argument && argument[0] >= '1' && argument[0] <= '5' && !argument[1])
        request = argument[0] - '0';
    if (request == PROBE_COLLECTING || request == PROBE_FINALIZING) {
        session->phase = request;
        session->frees = 0;
        return 0;
    }
    if (request == PROBE_CALL_BACK) {
        if (session->api.call)
            session->api.call(state, 0, 0, 0, NULL);
        session->api.pcall(state, 0, 0, 0, 0, NULL);
        return 0;
    }
    session->state = state;
    if (request == PROBE_PROOF)
        session->table = (uintptr_t)session->api.topointer(state, 2);
    look(session, request, __builtin_frame_address(0));
    return 0;
}

/* Whether the block is the stack of the state that ran the proof, or its array of call records. */
static bool holds_calls(const struct session *session, const void *block)
{
    const struct layout *layout = &swvi_puc_layouts[session->learner.build.layout];
    const uint8_t *state = session->proved_state;
    return block && state &&
           (word_at(state, layout->state.stack) == (uintptr_t)block ||
            (layout->state.first_call &&
             word_at(state, layout->state.first_call) == (uintptr_t)block));
}

/*
 * Lua 5.1 allocates to push a C function, and exits the process if that fails outside a protected
 * call. So the first allocation that fails gets a block that was set aside.
 */
static void *take_reserve(struct session *session, const void *block, size_t size)
{
    void *reserve = !block && size <= RESERVE_BYTES ? session->reserve : NULL;
    session->out_of_memory = true;
    if (reserve)
        session->reserve = NULL;
    return reserve;
}

static NOINLINE void *allocate(void *user, void *block, size_t old_size, size_t size)
{
    struct session *session = user;
    if (holds_calls(session, block))
        swvi_resizers_learn(session->learner.binary, &session->learner.build.resizers);
    if (size) {
        void *made = block ? realloc(block, size) : calloc(1, size);
        return made ? made : take_reserve(session, block, size);
    }
    if (block && old_size && session->phase == PROBE_COLLECTING && session->frees++ % 256 == 0)
        look(session, PROBE_FREE, __builtin_frame_address(0));
    free(block);
    return NULL;
}

static const char *read_script(lua_State *state, void *user, size_t *size)
{
    (void)state;
    const char **script = user, *text = *script;
    *size = strlen(text);
    *script = "";
    return text;
}

static bool load(const struct api *api, lua_State *state, const char *script)
{
    return api->load(state, read_script, &script, PROOF_CHUNK, NULL) == 0;
}

static bool push(const struct session *session, lua_State *state, c_function *function)
{
    if (!session->out_of_memory)
        session->api.pushcclosure(state, function, 0);
    return !session->out_of_memory;
}

/* Inlined, so that no frame of ours lies between the VM and run_scripts. */
static ALWAYS_INLINE bool call(const struct api *api, lua_State *state, int arguments, int results)
{
    return api->pcall(state, arguments, results, 0, 0, NULL) == 0;
}

/* Pushes the library, or nil if the host was linked without it. */
static bool open_library(const struct session *session, lua_State *state, c_function *open)
{
    if (!open)
        session->api.pushnil(state);
    return !open || (push(session, state, open) && call(&session->api, state, 0, 1));
}

/* Returns false with Lua's message on its stack, unless memory has run out. */
static NOINLINE bool run_scripts(struct session *session, lua_State *state, const char *proof)
{
    const struct api *api = &session->api;
    session->entry_frame = (uintptr_t)__builtin_frame_address(0);
    bool ran = open_library(session, state, api->open_base) && load(api, state, proof) &&
               push(session, state, probe) &&
               load(api, state, "return {probe = ..., a = 1, b = 2, c = 3, d = 4}") &&
               push(session, state, probe) && call(api, state, 1, 1) && call(api, state, 2, 0);
    if (ran && session->proved)
        ran = load(api, state, exercise) && push(session, state, probe) &&
              open_library(session, state, api->open_string) &&
              open_library(session, state, api->open_table) &&
              open_library(session, state, api->open_coroutine) && call(api, state, 4, 0);
    session->phase = PROBE_CALL;
    session->proved_state = NULL;
    return ran;
}

/* Tells the version by the functions that each one added. */
static unsigned find_version(const struct swvi_binary *binary)
{
    return swvi_binary_find(binary, "lua_pushexternalstring") ? 505
           : swvi_binary_find(binary, "lua_newuserdatauv")    ? 504
           : swvi_binary_find(binary, "lua_rotate")           ? 503
           : swvi_binary_find(binary, "lua_pcallk")           ? 502
                                                              : 501;
}

/* Returns the name of a function that is needed and missing, or NULL. */
static const char *find_api(const struct swvi_binary *binary, unsigned version, struct api *api)
{
    const char *missing = NULL;
#define FIND(field, name) api->field = (__typeof__(api->field))swvi_binary_find(binary, name)
#define NEED(field, name) missing = (FIND(field, name)) ? missing : (name)
    NEED(newstate, "lua_newstate");
    NEED(close, "lua_close");
    NEED(load, "lua_load");
    NEED(pcall, version == 501 ? "lua_pcall" : "lua_pcallk");
    NEED(pushcclosure, "lua_pushcclosure");
    NEED(pushnil, "lua_pushnil");
    NEED(tolstring, "lua_tolstring");
    NEED(topointer, "lua_topointer");
    NEED(open_base, "luaopen_base");
    FIND(call, version == 501 ? "lua_call" : "lua_callk");
    FIND(open_string, "luaopen_string");
    FIND(open_table, "luaopen_table");
    FIND(open_coroutine, "luaopen_coroutine");
    return missing;
}

static int refuse(struct swvi_learned *learned, const char *cause, const char *detail)
{
    snprintf(learned->reason, sizeof learned->reason, "%s%s", cause, detail ? detail : "");
    return -ENOTSUP;
}

static int exercise_vm(struct session *session, struct swvi_learned *learned)
{
    char *proof = swvi_puc_proof_script();
    session->reserve = calloc(1, RESERVE_BYTES);
    lua_State *state =
        proof && session->reserve ? session->api.newstate(allocate, session, 0) : NULL;
    int result = 0;
    current = session;
    if (state && !run_scripts(session, state, proof) && !session->out_of_memory)
        result =
            refuse(learned, "the test script failed: ", session->api.tolstring(state, -1, NULL));
    if (state)
        session->api.close(state);
    /* The script catches errors, so it may have run to its end with some calls never made. */
    if (!state || session->out_of_memory)
        result = -ENOMEM;
    current = NULL;
    free(session->reserve);
    free(proof);
    return result;
}

static int learn_build(struct session *session, struct swvi_learned *learned)
{
    struct learner *learner = &session->learner;
    const struct swvi_binary *binary = learner->binary;
    session->version = find_version(binary);
    snprintf(learned->name, sizeof learned->name, "Lua 5.%u", session->version % 10);
    const char *missing = find_api(binary, session->version, &session->api);
    if (missing)
        return refuse(learned, "the program does not offer ", missing);
    swvi_puc_learn_function(learner, (uintptr_t)swvi_binary_find(binary, "lua_resume"),
                            ROLE_RESUME);
    swvi_puc_learn_function(learner, (uintptr_t)swvi_binary_find(binary, "lua_gc"), ROLE_COLLECTOR);
    int result = exercise_vm(session, learned);
    if (result < 0)
        return result;
    if (!session->reached_entry)
        return refuse(learned, "it was built without unwind tables", NULL);
    if (!session->proved)
        return refuse(learned, "its data structures are not those of a stock build", NULL);
    if ((missing = swvi_puc_conclude(learner)))
        return refuse(learned, missing, NULL);
    return 0;
}

static int calibrate(const struct swvi_binary *binary, struct swvi_learned *learned)
{
    struct session *session = calloc(1, sizeof *session);
    learned->size = sizeof(struct build);
    learned->data = calloc(1, learned->size);
    int result = -ENOMEM;
    if (session && learned->data) {
        session->learner.binary = binary;
        result = learn_build(session, learned);
        memcpy(learned->data, &session->learner.build, learned->size);
    }
    free(session);
    return result;
}

const struct swvi_host swvi_puc_host = {
    .name = "Lua",
    .landmark = LUA_LANDMARK,
    .recognise = swvi_is_puc_lua,
    .runs_vm = true,
    .calibrate = calibrate,
    .describe = swvi_puc_describe_vm,
    .suspect = swvi_suspect_lua,
    .if_refused = LUA_IF_REFUSED,
    .if_suspected = "Its author can call SWV_LUA_ATTACH, which needs no symbols."};
