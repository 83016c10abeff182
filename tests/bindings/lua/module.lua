-- The Lua module's tests, for any Lua. The argument names the one to run.
local sw = require "stackweave"
local tests = {}

local function contains(text, part)
  assert(text:find(part, 1, true), ("%q is not in:\n%s"):format(part, text))
end

local function fails_with(part, ...)
  local ok, message = pcall(...)
  assert(not ok, "no error, where one was to say: " .. part)
  contains(message, part)
end

local function line_here() return debug.getinfo(2, "l").currentline end

local function burn(seconds)
  local deadline = os.clock() + seconds
  while os.clock() < deadline do
    for i = 1, 1000 do tostring(i) end
  end
end

local function read(path)
  local file = assert(io.open(path, "rb"))
  local text = file:read "*a"
  file:close()
  return text
end

function tests.backtrace()
  assert(sw.vm, sw.refused)
  local frames, inner_line, outer_line
  local function inner() frames, inner_line = sw.backtrace(), line_here() end
  local function outer() outer_line = line_here(); string.gsub("a", "a", inner) end
  outer()

  local known = {}
  for _, frame in ipairs(frames) do
    if frame.kind ~= "native" and frame.kind ~= "gap" or frame.lua_name then
      known[#known + 1] = frame
    end
  end
  assert(known[1] == frames[1] and known[1].name == "inner" and known[1].line == inner_line)
  assert(known[1].kind == "interpreted" and known[1].first_line == inner_line)
  contains(known[1].source, "module.lua")
  assert(known[2].lua_name == "string.gsub" and known[2].kind == "native" and known[2].pc)
  assert(known[3].name == "outer" and known[3].line == outer_line)
  assert(frames[#frames].kind == "native" and not frames.truncated)
end

-- A trace ends at any call of this module, so the trace calls a second state.
function tests.spans()
  local ffi = require "ffi"
  ffi.cdef [[
    void *luaL_newstate(void); void luaL_openlibs(void *); void lua_close(void *);
    int luaL_loadstring(void *, const char *); void lua_call(void *, int, int);
    void lua_pushvalue(void *, int); int lua_checkstack(void *, int);
    const char *lua_tolstring(void *, int, size_t *);
  ]]
  local C, rounds = ffi.C, 200
  local other = C.luaL_newstate()
  C.luaL_openlibs(other)
  assert(C.lua_checkstack(other, rounds + 2) ~= 0)
  assert(C.luaL_loadstring(other, ([[
    calls = (calls or 0) + 1
    if calls < %d then return "" end
    local sw = require "stackweave"
    for _, frame in ipairs(sw.backtrace()) do
      if frame.line_end then return sw.traceback(frame.line .. " to " .. frame.line_end) end
    end
    return "no span"]]):format(rounds)) == 0)
  -- No guard lies between the two calls, so no snapshot does.
  local first = line_here() + 2
  for _ = 1, rounds do
    C.lua_pushvalue(other, 1)
    C.lua_call(other, 0, 1)
  end
  local text = ffi.string(C.lua_tolstring(other, -1, nil))
  C.lua_close(other)
  contains(text, ("%d to %d\n"):format(first, first + 1))
  contains(text, ("module.lua:%d-%d: in "):format(first, first + 1))
end

function tests.definitions()
  local function definition_of(word)
    local text = "local frame = (...).backtrace()[1] return frame.definition, '" .. word .. "'"
    return (assert((loadstring or load)(text, "=script"))(sw))
  end
  assert(definition_of "one":match("^" .. ("%x"):rep(16) .. "$"))
  assert(definition_of "one" == definition_of "one" and definition_of "one" ~= definition_of "two")
end

function tests.traceback()
  local function thrower() error "boom" end
  local line = line_here() - 1
  local _, text = xpcall(thrower, sw.traceback)
  contains(text, "boom\nstack traceback:\n")
  contains(text, "module.lua:" .. line .. ": in thrower\n")
  contains(text, "xpcall")
  contains(text, "libc")

  local object = {}
  assert(select(2, xpcall(function() error(object) end, sw.traceback)) == object)
  assert(sw.traceback():find "^stack traceback:\n\t[^\n]*module.lua:%d+: in tests.traceback\n")
  contains(sw.traceback "a\0b", "a\0b\n")
  contains(sw.traceback(nil, 0), "stackweave.traceback")

  local function skipped() return (sw.traceback("", 2)) end
  assert(not skipped():find "skipped")
  contains(skipped(), "tests.traceback")
  contains(coroutine.wrap(function() return (sw.traceback()) end)(), "tests.traceback")
  assert(sw.traceback(nil, 1000) == "stack traceback:")
end

function tests.overflow()
  local function endless() return 1 + endless() end
  contains(select(2, xpcall(endless, sw.traceback)), "stack overflow")

  local function descend(depth) return 1 + (depth > 0 and descend(depth - 1) or error "deep") end
  local _, text = xpcall(function() descend(5000) end, sw.traceback)
  contains(text, "in descend")
  contains(text, "\n\t... (")
  contains(text, "tests.overflow")
  assert(select(2, text:gsub("\n", "")) < 110)
end

function tests.profile()
  for _ = 1, 2 do
    sw.start {hz = 500}
    sw.label("phase", "burning")
    burn(0.2)
    sw.label "phase"
    local profile = sw.stop()
    assert(profile:samples() > 10)
    assert(profile:save "out.folded")
    contains(read "out.folded", "tests.profile (")
    contains(read "out.folded", "burn (")
    contains(read "out.folded", "libc")
    profile:save("out.folded", {scripts_only = true, vm_internals = false})
    contains(read "out.folded", "burn (")
    assert(not read("out.folded"):find "libc")
    profile:save "out.swv"
    contains(read "out.swv", "burning")
  end

  sw.start()
  for _, phase in ipairs {"before taking", "after taking"} do
    sw.label("phase", phase)
    burn(0.05)
    sw.label "phase"
    sw.take():save(phase .. ".swv")
  end
  burn(0.05)
  sw.stop():save "out.swv"
  contains(read "before taking.swv", "before taking")
  contains(read "after taking.swv", "after taking")
  assert(not read("after taking.swv"):find "before taking")
  assert(not read("out.swv"):find "taking")
end

function tests.misuse()
  fails_with("has not been started", sw.stop)
  fails_with("has not been started", sw.take)
  fails_with("table expected", sw.start, 100)
  for _, hz in ipairs {0, -1, 1.5, 1e9, 0 / 0, "100"} do
    fails_with("hz must be a whole number", sw.start, {hz = hz})
  end
  fails_with("unknown option 'rate'", sw.start, {rate = 1})
  fails_with("options go by name", sw.start, {1})
  fails_with("clock must be", sw.start, {clock = "sun"})
  fails_with("negative", sw.traceback, "", -1)
  fails_with("a coroutine cannot be given", sw.traceback, coroutine.create(burn), "message")
  fails_with("a coroutine cannot be given", sw.backtrace, coroutine.create(burn))
  fails_with("string expected", sw.label)
  fails_with("string expected", sw.label, "key", {})
  fails_with("zero byte", sw.label, "a\0b", "c")
  fails_with("too long", sw.label, "key", ("v"):rep(256))
  for i = 1, 8 do sw.label("key" .. i, i) end
  fails_with("too many labels", sw.label, "ninth", "value")

  sw.start()
  fails_with("already been started", sw.start)
  local profile = sw.stop()
  fails_with("stackweave.profile expected", profile.save, "out.folded")
  fails_with("out.unknown", profile.save, profile, "out.unknown")
  fails_with("No such file", profile.save, profile, "absent/out.folded")
end

-- The interpreter closes the state when this returns.
function tests.close()
  sw.start {hz = 5000}
  Kept = {}
  for i = 1, 200000 do Kept[i] = {} end
end

function tests.recorded()
  fails_with("stackweave record", sw.start)
  tests.backtrace()
  tests.traceback()
  sw.label("phase", "burning")
  burn(0.2)
end

-- Requests take turns, and each works in a function of its own, in a coroutine that it resumes.
function tests.server()
  local function spin()
    local deadline = os.clock() + 0.02
    repeat for _ = 1, 1e5 do end until os.clock() > deadline
  end
  local function heavy_work() spin() end
  local function light_work() spin() end
  local function main_work() spin() end
  local function request(route, work)
    sw.label("route", route)
    while true do
      coroutine.yield()
      coroutine.wrap(work)()
    end
  end
  sw.label("route", "none")
  sw.label("host", "web")
  local heavy, light = coroutine.wrap(request), coroutine.wrap(request)
  heavy("heavy", heavy_work)
  light("light", light_work)
  for _ = 1, 3 do heavy(); light(); main_work() end
end

function tests.profiled_server()
  sw.start()
  tests.server()
  sw.stop():save "server.swv"
end

tests[arg[1]]()
print "ok"
