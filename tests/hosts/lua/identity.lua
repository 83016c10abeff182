-- The cases of identity.c, which provides look, last, bind, step and elsewhere.
local cases = {}
local load_text = loadstring or load

local function expect(found, expected, what)
  if found ~= expected then
    error(("%s: expected %s, found %s"):format(what or "", tostring(expected), tostring(found)), 2)
  end
end

-- Runs a chunk, and returns what the last call of look in it saw.
local function run(text, name)
  assert(load_text(text, name))()
  return last()
end

-- A chunk with a function that looks and then leaves, so that the body need only compile.
local function around(body, gap)
  return "local u, v local function f(a, b) " .. (gap or "") .. "if not look() then return end " ..
    body .. " end f()"
end

local function expect_all_differ(list, definition_of)
  local known = {}
  for i, item in ipairs(list) do
    local definition = definition_of(item)
    expect(known[definition], nil, ("the twin of item %d, %.60s"):format(i, item))
    known[definition] = i
  end
end

local LONG = ("x"):rep(300)

-- Neighbours differ in as little as can be.
local BODIES = {
  "return a", "return b", "return u", "return v", "return a + b", "return a - b",
  "return 1", "return 2", "return 0.25", "return 0.75", "return 1e100", "return 1e101",
  "return a == true", "return a == false", "return a == nil",
  "return 'GET'", "return 'SET'", "return a.left", "return a.lift",
  "return '" .. LONG .. "a" .. LONG .. "'", "return '" .. LONG .. "b" .. LONG .. "'",
  "return {'GET', a}", "return {'SET', a}", "return {key = 1}", "return {key = 2}", "return {kay = 1}",
  "return {x = 1, y = 2}", "return {x = 2, y = 1}", "return {x = a, y = 'one', z = true, w = 4.5}",
  "for i = 1, 2 do a() end", "for i = 1, 2 do b() end", "for k in pairs(a) do b() end",
}
if jit then
  for _, number in ipairs { "1LL", "2LL", "1ULL", "1i", "2i" } do
    BODIES[#BODIES + 1] = "return " .. number
  end
end

-- Where a path and lines do not say which function it is, more of the function counts.
local SUBTLE_BODIES = {
  "local one", "local two",
  "return function() return 'one' end", "return function() return 'two' end",
  "return function() return function() return 1 end end",
  "return function() return function() return 2 end end",
}

function cases.tells_bodies_apart()
  for _, name in ipairs { "=label", "@user_script", "@app.lua", "a name" } do
    for _, gap in ipairs { "", "\n" } do
      local function definition_of(body) return run(around(body, gap), name).definition end
      expect_all_differ(BODIES, definition_of)
      if name ~= "@app.lua" or gap == "" then expect_all_differ(SUBTLE_BODIES, definition_of) end
    end
  end
  expect_all_differ({ "\n\nlook() a = 1\n", "\nlook()\n a = 1\n", "\nlook() a = 1\n\n" },
    function(body) return run("local function f()" .. body .. "end f()", "@app.lua").definition end)
end

function cases.tells_chunks_apart()
  local start, huge = ("x"):rep(2000), ("x"):rep(100000)
  expect_all_differ({
    "=one", "=two", "=" .. start .. "a", "=" .. start .. "b", "@" .. start .. "/a.lua",
    "@" .. start .. "/b.lua", "same\na", "same\nb", start .. "a" .. start, start .. "b" .. start,
    huge .. "a", huge .. "b", huge .. "aa", "a" .. huge, "b" .. huge,
  }, function(name) return run("look()", name).definition end)
  expect(run("look()", "@./app.lua").definition, run("look()", "@app.lua").definition)
end

function cases.tells_huge_functions_apart()
  local lines = {}
  for i = 1, 5000 do lines[i] = ("a.field%d = b"):format(i) end
  local middle = table.concat(lines, "\n")
  expect_all_differ({ "a(a) ", "a(b) " }, function(call)
    return run(around(call .. middle), "=huge").definition
  end)
  expect_all_differ({ " a(a)", " a(b)", " a(b) a(b)" }, function(call)
    return run(around(middle .. call), "=huge").definition
  end)
end

local function stripped(text)
  return assert(load_text(string.dump(assert(load_text(text)), true), "=stripped"))
end

function cases.tells_stripped_twins_apart_by_instance()
  if _VERSION < "Lua 5.3" and not jit then return end -- its dump cannot strip
  local one = stripped "return {cheap = function() look() end}"()
  local two = stripped "return {costly = function() look() end}"()
  one.cheap()
  local cheap = last()
  two.costly()
  local costly = last()
  expect(cheap.definition, costly.definition)
  assert(cheap.instance ~= costly.instance and cheap.instance ~= 0 and costly.instance ~= 0)
  expect(cheap.name:match "%a+$", "cheap")
  expect(costly.name:match "%a+$", "costly")
  one.cheap()
  expect(last().instance, cheap.instance)
end

function cases.needs_no_instance_where_a_text_rules_out_twins()
  local text = "local function f()\nlook() end f()"
  expect(run(text).instance, 0)
  assert(run("\nlocal function f() look() end f()").instance ~= 0, "twins may share a line")
  assert(run(text, "script").instance ~= 0, "twins may share a label")
  assert(run(text .. (" "):rep(9000)).instance ~= 0, "a long text is not read whole")
end

local RUN = "assert((loadstring or load)(...))() return last().definition"

function cases.is_equal_when_loaded_again()
  for _, list in ipairs { BODIES, SUBTLE_BODIES } do
    for _, body in ipairs(list) do
      local text = around(body)
      local definition = run(text, "=label").definition
      expect(run(text, "=label").definition, definition, body)
      expect(run(string.dump(load_text(text, "=label"))).definition, definition, "a dump of " .. body)
      expect(elsewhere(RUN, text, "=label"), definition, "another state's " .. body)
    end
  end
end

function cases.some_definitions()
  local all = {}
  for i, body in ipairs(BODIES) do all[i] = run(around(body)).definition end
  return table.concat(all, " ")
end

-- Each state is made in the same memory, so its function has the last one's address and pointers.
function cases.is_not_misled_by_reused_addresses()
  for _, name in ipairs { "=label", "@app.lua" } do
    local instance
    for _, word in ipairs { "qqqa", "qqqb", "qqqc" } do
      local text = around("return '" .. word .. "'", "\n")
      local definition, address = elsewhere(RUN .. " .. ' ' .. last().instance", text, name)
        :match "(%S+) (%S+)"
      expect(address, instance or address, "the address")
      instance = address
      expect(definition, run(text, name).definition, word)
    end
  end
end

-- Each scene gives a function the name NAME, in such a way that its call does not show it.
local SCENES = {
  module = [[package.loaded.plugin = {NAME = load_text "return function() look() end" ()}
             pcall(package.loaded.plugin.NAME) return last().name .. " " .. last().instance]],
  global = [[NAME = load_text "return function() look() end" ()
             pcall(NAME) return last().name .. " " .. last().instance]],
  binding = [[package.loaded.library = {NAME = bind()}
              local f = package.loaded.library.NAME
              return select(2, pcall(f)) .. " " .. tostring(f)]],
}
if not jit then
  SCENES.variable = [[local NAME = load_text "return function() look() end" ()
                      pcall(NAME) return last().name .. " " .. last().instance]]
  -- The name is in a part of the long text that its digest passes over.
  SCENES.text = [[local gap = ("-- A line.\n"):rep(300)
                  pcall(load_text(gap .. "local function NAME() look() end return NAME\n" ..
                                  gap:rep(20))())
                  return last().name .. " " .. last().instance]]
end

function cases.gives_no_name_of_a_freed_function()
  for kind, scene in pairs(SCENES) do
    local first_address
    for _, word in ipairs { "qqqa", "qqqb", "qqqc" } do
      local name, address = elsewhere("local load_text = loadstring or load " .. scene:gsub("NAME", word))
        :match "(%S+) (.*)"
      expect(address, first_address or address, "the address of the " .. kind)
      first_address = address
      expect(name:match "%a+$", word, kind)
    end
  end
end

local function name_of(f)
  assert(pcall(f))
  return last().name
end

function cases.gives_no_name_that_a_function_has_lost()
  local module = load_text("return {before = function() look() end}", "=label")()
  package.loaded.renamed = module
  expect(name_of(module.before), "renamed.before")
  expect(name_of(module.before), "renamed.before")
  module.after, module.before = module.before, function() end
  expect(name_of(module.after), "renamed.after")
end

function cases.finds_a_variable_again_after_a_failure()
  if jit then return end -- it searches no variables
  local list = { load_text("return function() look() end", "@app.lua")() }
  expect(name_of(list[1]), nil)
  local variable = list[1]
  name_of(variable)
  for _ = 1, 10 do expect(name_of(variable), "variable") end
end

function cases.names_closures_of_one_definition_apart()
  local make = load_text("return function(x) return function() look() return x end end", "=label")()
  package.loaded.made = { add = make(1), subtract = make(2) }
  for _ = 1, 2 do
    expect(name_of(package.loaded.made.add), "made.add")
    expect(name_of(package.loaded.made.subtract), "made.subtract")
  end
end

function cases.names_stripped_functions_by_nearby_tables()
  if _VERSION < "Lua 5.3" and not jit then return end -- its dump cannot strip
  local scenes = {
    in_own_upvalue = "local M = {} function M.NAME() look() return M end return M.NAME",
    in_callers_local = "return function() local M = {NAME = function() look() end} pcall(M.NAME) end",
    in_callers_upvalue = [[local M = {NAME = function() look() end}
                           return function() local f = M.NAME f() end]],
  }
  for word, scene in pairs(scenes) do
    local list = { stripped((scene:gsub("NAME", word)))() }
    for _ = 1, 3 do
      expect(name_of(list[1]), word)
    end
  end
end

-- How many of a function's instructions have one of these opcodes.
local function count_opcodes(f, wanted)
  local names = "ITERC ITERN VARG ISNEXT RETM RET RET0 RET1 FORI JFORI FORL IFORL JFORL ITERL " ..
    "IITERL JITERL LOOP ILOOP JLOOP"
  local opcode, count = 69, 0
  for name in names:gmatch "%S+" do
    if name == wanted then break end
    opcode = opcode + 1
  end
  for position = 1, math.huge do
    local instruction = require "jit.util".funcbc(f, position)
    if not instruction then return count end
    if instruction % 256 == opcode then count = count + 1 end
  end
end

local function compiles_pairs()
  local function walk(list) for _ in pairs(list) do end end
  for _ = 1, 20 do walk(_G) end
  local compiles = count_opcodes(walk, "JLOOP") > 0
  if not compiles then print "skipped in part: this LuaJIT does not compile loops over pairs" end
  return compiles
end

function cases.is_equal_however_bytecode_is_patched()
  local list = {}
  for i = 1, 500 do list[i] = i end
  local function make(body)
    return assert(load_text("local function f(n, list) if not n then look() return end " ..
      body .. " end return f"))()
  end
  local function check(opcode, body, work)
    local f = make(body)
    f()
    local definition, before = last().definition, count_opcodes(f, opcode)
    work(f)
    assert(count_opcodes(f, opcode) > before, "nothing became " .. opcode .. " in " .. body)
    f()
    expect(last().definition, definition, body)
    jit.flush()
    f()
    expect(last().definition, definition, "after a flush, " .. body)
  end
  local function once(f) f(500, list) end
  local function without_compiler(f)
    jit.off(f)
    once(f)
  end
  for body, opcodes in pairs {
    ["for i = 1, n do n = n + i end"] = { "JFORL", "IFORL" },
    ["for _, v in ipairs(list) do n = n + v end"] = { "JITERL", "IITERL" },
    ["while n > 0 do n = n - 1 end"] = { "JLOOP", "ILOOP" },
  } do
    check(opcodes[1], body, once)
    check(opcodes[2], body, without_compiler)
  end
  if compiles_pairs() then check("JLOOP", "for _, v in pairs(list) do n = n + v end", once) end
  check("ITERC", "local next = list for _ in next, {} do end", function(f) f(1, function() end) end)
  -- A trace that follows a recursion back down begins at a return. Not all releases make one.
  local recursion = "if n < 2 then return 1 end return f(n - 1) + f(n - 2)"
  local function deep(f) f(24) end
  local trial = make(recursion)
  deep(trial)
  if count_opcodes(trial, "JLOOP") == 0 then
    return print "skipped in part: this LuaJIT compiles no trace that begins at a return"
  end
  check("JLOOP", recursion, function(f)
    for _ = 1, 20 do
      jit.flush()
      deep(f)
      if count_opcodes(f, "JLOOP") > 0 then return end
    end
  end)
end

-- The compiler patches the bytecode before it has finished the trace that the patch names.
function cases.is_equal_while_bytecode_is_patched()
  if not compiles_pairs() then return end
  local list = {}
  local function f()
    if #list == 0 then look() end
    for _ in pairs(list) do end
  end
  f()
  for i = 1, 100 do list[i] = i end
  jit.flush()
  local same, other = step(f)
  expect(count_opcodes(f, "JLOOP"), 1)
  assert(same > 1000)
  expect(other, 0)
end

function cases.is_equal_in_every_tier()
  local look_from_trace = require "ffi".cast("int (*)(void)", LOOK_FROM_TRACE)
  local function leaf()
    if look_from_trace() == 0 then return 0 end
    return 1
  end
  local function loop(count)
    for _ = 1, count do look_from_trace() end
  end
  local function caller(count)
    for _ = 1, count do leaf() end
  end
  for f, inlined in pairs { [loop] = false, [caller] = true } do
    f(1)
    local interpreted = last()
    f(200)
    local compiled = last()
    assert(not interpreted.compiled and compiled.compiled)
    expect(compiled.inlined, inlined)
    expect(compiled.definition, interpreted.definition)
    expect(compiled.instance, interpreted.instance)
  end
end

return cases
