-- Names from a script's text, on any Lua. The argument names the case to run.
--
-- A function under test begins with look(), which throws the name that the Lua module gives it.
-- Nothing that a search could find holds such a function, so only a text can name it.
local sw = require "stackweave"
local load_text = loadstring or load
local cases = {}

function look()
  error(setmetatable({}, { __index = sw.backtrace(2)[1] }))
end

local function name_of(functions, key)
  local _, frame = pcall(functions[key])
  assert(type(frame) == "table" and frame.source:find "^script", frame)
  return frame.name
end

local function expect(found, expected, text)
  if found ~= expected then
    error(("expected %s, found %s in:\n%s"):format(tostring(expected), tostring(found), text), 2)
  end
end

local function write(path, text)
  local file = assert(io.open(path, "wb"))
  assert(file:write(text) and file:close())
end

-- Puts `written` at a new path, and runs `loaded` under that path. Returns the table M that the
-- script has filled, and the path; or nothing if this Lua cannot compile it.
local paths = 0
local function run(loaded, written)
  paths = paths + 1
  local path, M = ("script%d.lua"):format(paths), {}
  local chunk = load_text(loaded, "@" .. path)
  if not chunk then return end
  -- The first text of a path counts for less, as it is written during the run. So it is this one.
  write(path, "")
  name_of(load_text("return {function() look() end}", "@" .. path)(), 1)
  write(path, written or loaded)
  chunk(M)
  return M, path
end

local function script(name, body, before)
  return ("local M, up, other = ... %s\nfunction M.%s(a, b, ...) look() %s\nend"):format(
    before or "", name, body)
end

-- Each is something that a compiler drops, folds, rewrites or makes up. Those in the second list
-- are errors in some versions.
local BODIES = {
  "", "return arg", "local arg = {...}", "return _ENV", "local _ENV = a; x = y", "self.x = 1",
  "return function() return function() return up, other, global_name end end",
  "local function f() return f end function a.b.c:d() return self end",
  "for i = a, b do end for k, v in a do end", "for i = 10, 2, -3 do a[i] = i end",
  "repeat local x = a until x", "while true do if a then break end end",
  "return {x = 1, y = 'one', [3] = 'two', 'three', 4.5, z = {w = true}, v = a, ['u'] = false}",
  "return {gone = nil}", "return {a, b, a(), ...}", "return {[1] = 1, [2] = a, 7, 8}",
  "return 2 * 3 + a", "return -1, - -2, -a, -(3), 2 ^ 10, 1 / 0, 0 / 0, 7 % 4, (1) - 5",
  "return a - 1, a + 1, 1 + a, a * 2, 2 * a, a - 200, a / 0.5, a % 3, a ^ 2, a - -4",
  "return (1 and 2) + 3", "return 0x10, 0xA, 1e3, 1E-2, .5, 3., 0xffffffffffffffff, 2^53, 1e308",
  "return 100000, 32768, -32768, 65536, 9007199254740993, a[1], a[255], a[256], a[-1]",
  "a[2] = 3 a.b = true a.c = false a[0] = nil", "up = true other = 'text'", "up = false other = 5",
  "return a < 1, 2 < a, a > 3, a >= 4, a <= b, a == 5, a ~= 'six', a == nil, 1 == 1",
  "return not a", "return not nil, not 'text'", "return 1 or a, nil and b, 'x' and a",
  "if false then return dead end if 'live' then return end", "return #a, #'abc', 'a' .. 'b' .. 1",
  [[return '\65\066\t\n\\\'\"\0x', "a\]] .. "\n" .. [[b", '', '(', '_ENV', "\255"]],
  "return [[\nlong\r\nstring]], [==[ ]] ]==], [[]], a[ [[key]] ]", "a 'call' a [[call]] a {}",
  "return a." .. ("long"):rep(30) .. ", '" .. ("text"):rep(100) .. "'",
  "local " .. ("name"):rep(30) .. " = 1", "--[[ end ]] -- function\n return a",
  "return {" .. ("a, "):rep(300) .. "}", "return {" .. ("'s', 1.5, "):rep(5000) .. "}",
  ("a.x = b.y + 1 "):rep(3000), "local const, close = 1, 2 return a < const",
}
local NEWER_BODIES = {
  "goto done; do ::inner:: end ::done::", "local goto = 1 return goto", "local global = 1 a = global",
  [[return '\x41\z   b\u{48}\u{e9}\u{8a9e}\u{1d11e}']], [[return '\q']], "return 0x.8p1, 0x1p-2",
  "return a // 2, a & 3, a | 4, a ~ 5, ~a, a << 6, a >> 7, 8 << a, 1 << 4, ~0, 7 // 2",
  "local k <const> = 12 return k * 2, -k", "local s <const> = 'text' return s, a[s]",
  "local yes <const> = true return yes", "local x <const>, y <const> = 1, 'two' return x, y",
  "local f <const> = a.b local t <const> = {} local c <close> = nil return f, t",
  "local <const> p, q = 1, 2 return p + q", "global x, y; global <const> z; return x",
  "global *; return x", "global <const> *; return x", "global x = 1", "global function g() end",
  "return 1LL, 2ULL, 3i, 0b101", "return function(...rest) return rest[1] end",
}

function cases.every_kind_of_body_keeps_its_name()
  for _, body in ipairs(BODIES) do
    local text = script("f", body)
    expect(name_of(assert(run(text), text), "f"), "M.f", text)
  end
  for _, body in ipairs(NEWER_BODIES) do
    local text = script("f", body)
    local M = run(text)
    if M then expect(name_of(M, "f"), "M.f", text) end
  end
  for _, text in ipairs {
    script("f", "return N + 1, S", "local N <const> = 3 local R <const> = 'r' local S <const> = R"),
    "local M = ...\nfunction M.f(a, ...rest) look() return rest.n end",
    "local M = ...\nfunction M.f(a, ...rest) look() return rest end",
  } do
    local M = run(text)
    if M then expect(name_of(M, "f"), "M.f", text) end
  end
end

-- The generator is ours, so that every Lua makes the same programs.
local seed = 1
local function pick(list)
  seed = seed * 16807 % 2147483647
  return list[seed % #list + 1]
end

local GRAMMAR = {
  N = { "a", "b", "up", "other", "x", "y", "print", "self" },
  O = { "+", "-", "*", "/", "%", "^", "..", "==", "~=", "<", ">", "<=", ">=", "and", "or" },
  L = { "$N", "$N", "$N", "1", "2", "0.5", "300", "70000", "'s'", "'t'", "nil", "true", "false" },
  P = { "$N", "$N", "$P.$N", "$N[$E]", "$N($E)", "$N:$N($E, $E)" },
  E = { "$L", "$L", "$P", "$E $O $E", "$L $O $L", "($E)", "- $E", "not $E", "#$E", "{$N = $E, $E}",
    "{[$E] = $E}", "function($N) $S end" },
  S = { "local $N = $E", "$N = $E", "$P.$N = $E", "$N($E)", "if $E then $S else $S end", "$S\n$S",
    "while $E do $S end", "for i = $E, $E do $S end", "for k in $E do $S end", "repeat $S until $E",
    "do return $E end", "local function $N() $S end", "function $N:$N() $S end" },
}

local function expand(text, depth)
  return (text:gsub("%$(%u)", function(rule)
    local choices = GRAMMAR[rule]
    return expand(depth > 5 and #choices ~= 8 and choices[1] or pick(choices), depth + 1)
  end))
end

function cases.random_bodies_keep_their_names()
  for _ = 1, tonumber(arg[2]) or 300 do
    local text = script("f", expand("$S $S", 0))
    expect(name_of(assert(run(text), text), "f"), "M.f", text)
  end
end

-- Any two differ in as little as two functions can.
local SMALL = {
  "", "return a.x", "return a.y", "return a.x.y", "return up", "return other", "return a + b",
  "return a - b", "return a * b", "return a .. b", "return #a", "return a == b", "return a < b",
  "return a <= b", "spin(1)", "spin(9)", "spin(0.25)", "return a[1].z", "return a[2].z",
  "return a.w + 1", "return a.w + 2", "a.on = true", "a.on = false", "a.k = 'yes'", "a.k = 'no'",
  "return {p = 1}", "return {q = 1}", "return one", "return two", "return function() end", "\n",
  "return 1", "return 'text'", "return true", "return false",
}

function cases.a_function_never_takes_the_name_of_another()
  for _, loaded in ipairs(SMALL) do
    for _, written in ipairs(SMALL) do
      local text = script("g", written)
      expect(name_of(run(script("f", loaded), text), "f"), loaded == written and "M.g" or nil,
        text .. "\nwhich stands for: " .. loaded)
    end
  end
  for _, parameters in ipairs { "a, b", "a, ...", "a, b, c, ..." } do
    local text = script("g", ""):gsub("a, b, %.%.%.", parameters)
    expect(name_of(run(script("f", ""), text), "f"), nil, text)
  end
end

function cases.another_language_gives_no_name()
  local loaded = "local M = ...\nfunction M.crunch()\n  look()\nend"
  for _, source in ipairs {
    ";; demo\n(fn unused []\n  (look))\n",
    "\nlocal function unused(a: number): number\n  return a\nend",
    "\nfunction unused() {\n  look();\n}",
  } do
    expect(name_of(run(loaded, source), "crunch"), nil, source)
  end
end

function cases.functions_on_one_line_are_told_apart()
  local text = "local M = ... function M.x(a) look() return a.x end function M.y(a) look() return a.y end "
    .. "M[1] = function(a) look() return a.z end function M.outer() look() return function() end end "
    .. "function M.twin() look() end function M.other_twin() look() end"
  local M = run(text)
  expect(name_of(M, "x"), "M.x", text)
  expect(name_of(M, "y"), "M.y", text)
  expect(name_of(M, "outer"), "M.outer", text)
  expect(name_of(M, 1), nil, text)
  expect(name_of(M, "twin"), nil, text)
  expect(name_of(M, "other_twin"), nil, text)
end

function cases.a_script_may_be_replaced_while_it_runs()
  local function version(first, second)
    return ("local M = ...\nfunction M.%s() look() return M.%s_field end\n"
      .. "function M.%s() look() return M.%s_field end\nfunction M.kept() look() end"):format(
      first, first, second, second)
  end
  -- The text that was loaded is never seen.
  local text = version("b", "a")
  local M = run(version("a", "b"), text)
  expect(name_of(M, "a"), nil, text)
  expect(name_of(M, "kept"), "M.kept", text)

  local old, path = run(version("a", "b"))
  expect(name_of(old, "a"), "M.a", text)
  write("new", text)
  assert(os.rename("new", path))
  local new = {}
  assert(loadfile(path))(new)
  for _, name in ipairs { "a", "b", "kept" } do
    expect(name_of(new, name), "M." .. name, text)
    expect(name_of(old, name), "M." .. name, text)
  end
end

function cases.a_late_text_only_completes_a_callers_name()
  -- The first text of a path that is older than the process is trusted. Its clock is coarse.
  os.execute "sleep 0.05"
  local M, text = {}, script("renamed", "")
  load_text(script("f", ""), "@script.lua")(M)
  write("script.lua", text)
  expect(name_of(M, "f"), nil, text)
  load_text(text, "@script.lua")(M)
  local f, renamed = M.f, M.renamed
  expect(name_of({ function() f() end }, 1), "f", text)
  expect(name_of({ function() renamed() end }, 1), "M.renamed", text)
end

-- Each function is freed before the next is made, most often at the same address.
function cases.a_reused_address_inherits_nothing()
  local text = script("f", "return up")
  local _, path = run(text)
  for round = 1, 40 do
    local M, is_same = {}, round % 2 == 0
    collectgarbage()
    assert(load_text(is_same and text or script("f", "return other"), "@" .. path))(M)
    expect(name_of(M, "f"), is_same and "M.f" or nil, text)
  end
end

cases[arg[1]]()
print "ok"
