-- The cases of names.c, which provides new_look.
local cases = {}
local load_text = loadstring or load
local loaded = package.loaded

-- PUC Lua's reader searches ever more rarely for closures whose C code it has found in no table.
AnotherLook = new_look()

-- Characters of two, three and four bytes.
local CHARACTERS = { "é", "語", "𝄞" }

local function expect(found, expected)
  if found ~= expected then error(("expected %q, found %q"):format(expected, tostring(found)), 2) end
end

-- Calls check(text, kept) with texts of over `limit` bytes, and what is left of each when it is cut
-- to the limit. Between them they put the limit at every byte of every size of character.
local function for_each_cut(limit, check)
  for _, character in ipairs(CHARACTERS) do
    for shift = 1, #character do
      local start = ("x"):rep(shift)
      check(start .. character:rep(limit),
        start .. character:rep(math.floor((limit - shift) / #character)))
    end
  end
end

local function source_of(chunk_name)
  return (select(3, assert(load_text("local a, b, c = (...)() return a, b, c", chunk_name))(new_look())))
end

-- The name of a C function, which pcall calls so that no variable lends it one.
local function name_of(look)
  return (select(2, assert(pcall(look))))
end

function cases.quotes_the_first_line_of_a_text()
  expect(source_of "return 1", '[string "return 1"]')
  expect(source_of "one\ntwo", '[string "one..."]')
  expect(source_of "one\r\ntwo", '[string "one..."]')
  expect(source_of "\tindented\n", '[string "\tindented..."]')
  expect(source_of "", '[string ""]')
  expect(source_of(("x"):rep(45)), '[string "' .. ("x"):rep(45) .. '"]')
  expect(source_of(("x"):rep(46)), '[string "' .. ("x"):rep(45) .. '..."]')
  for length = 60, 130 do
    expect(source_of("=" .. ("x"):rep(length)), ("x"):rep(length))
    expect(source_of("@" .. ("x"):rep(length)), ("x"):rep(length))
  end
end

function cases.shows_no_bytecode_as_a_source()
  if _VERSION < "Lua 5.3" and not jit then return end -- its dump cannot strip
  local bytecode = string.dump(load_text "local a, b, c = (...)() return a, b, c", true)
  expect(select(3, assert(load_text(bytecode))(new_look())), "?")
end

function cases.cuts_a_text_between_characters()
  for_each_cut(45, function(text, kept) expect(source_of(text), '[string "' .. kept .. '..."]') end)
end

function cases.cuts_a_long_label_between_characters()
  for_each_cut(1023, function(text, kept) expect(source_of("=" .. text), kept) end)
end

-- A name that is cut keeps 51 bytes, and has 12 more for this.
local function expect_cut(found, kept)
  expect(found:match("^(.*)%.%.%.#" .. ("%x"):rep(8) .. "$"), kept)
end

function cases.cuts_a_name_in_a_module_between_characters()
  for_each_cut(51 - #"module.", function(text, kept)
    loaded.module = { [text] = new_look() }
    expect_cut(name_of(loaded.module[text]), "module." .. kept)
  end)
  for_each_cut(51, function(text, kept)
    loaded[text] = new_look()
    expect_cut(name_of(loaded[text]), kept)
  end)
end

local function name_in(code)
  return (assert(load_text(code, "=call"))(new_look()))
end

function cases.cuts_a_name_at_a_call_between_characters()
  if jit then
    -- LuaJIT names a field without its table, and allows any character in a variable's name.
    for_each_cut(51, function(text, kept)
      expect_cut(name_in(("local t = {%s = ...} return (t.%s())"):format(text, text)), kept)
    end)
    for_each_cut(63, function(text, kept)
      expect(name_in(("local %s = ... return (%s())"):format(text, text)), kept)
      expect(name_in(("local %s = ... return (function() return (%s()) end)()"):format(text, text)),
        kept)
    end)
  else
    -- From 5.4 a key of over 40 bytes is no part of the instruction, so the table's name is long.
    local t = ("t"):rep(40)
    for_each_cut(51 - #t - 1, function(text, kept)
      local key = kept .. text:match("[\194-\244][\128-\191]*$") .. ("x"):rep(20)
      expect_cut(name_in(("local %s = {['%s'] = ...} return (%s['%s']())"):format(t, key, t, key)),
        t .. "." .. kept)
    end)
  end
end

function cases.names_that_are_cut_stay_apart()
  local long, seen = ("x"):rep(70), {}
  local function expect_new(name)
    assert(not seen[name], name)
    seen[name] = true
  end
  for _, module in ipairs { "module", long .. "a", long .. "b" } do
    loaded[module] = {}
    for _, key in ipairs { "a", "b", long .. "a", long .. "b" } do
      loaded[module][key] = new_look()
      local name = name_of(loaded[module][key])
      expect(name_of(loaded[module][key]), name)
      expect_new(name)
    end
  end
  local t = ("t"):rep(40)
  for _, key in ipairs { "a", "b" } do
    key = ("k"):rep(jit and 70 or 30) .. key
    expect_new(name_in(("local %s = {%s = ...} return (%s.%s())"):format(t, key, t, key)))
  end
end

function cases.keeps_a_long_module_name_whole()
  local module = "company.product.component.storage.backend"
  loaded[module] = { open = new_look() }
  expect(name_of(loaded[module].open), module .. ".open")
end

-- Each place has a longer name than the next, so only its rank can make it win.
function cases.ranks_the_tables_that_hold_a_function()
  local places = {
    { "string.in_the_standard_library", function(f) string.in_the_standard_library = f end },
    { "module_in_c.function_name", function(f) loaded.module_in_c = { function_name = f } end },
    { "global_name", function(f) _G.global_name = f end },
    { "in_lua.f", function(f) loaded.in_lua = { f = f, g = function() end } end },
  }
  for best = 1, #places do
    local look = new_look()
    for place = best, #places do places[place][2](look) end
    expect(name_of(look), places[best][1])
  end
  -- The order in which modules are found depends on their names.
  for i = 1, 20 do
    local look = new_look()
    loaded["c" .. i] = { longer = look }
    loaded["l" .. i] = { f = look, g = function() end }
    expect(name_of(look), "c" .. i .. ".longer")
  end
end

function cases.takes_the_shortest_name_in_a_module()
  for i = 1, 20 do
    local look = new_look()
    loaded.module = { ["alias" .. i] = look, ["other" .. i] = look, ["b" .. i] = look, ["a" .. i] = look }
    expect(name_of(look), "module.a" .. i)
  end
end

function cases.searches_modules_for_a_chunk_with_no_file()
  for _, chunk_name in ipairs { "=label", "@user_script" } do
    local code = "local look = ... return {run = function() return (select(2, look())) end}"
    loaded.plugin = assert(load_text(code, chunk_name))(new_look())
    expect(select(2, assert(pcall(loaded.plugin.run))), "plugin.run")
  end
end

-- Returns the name of the function in which the code runs keep(look()).
local function name_in_chunk(code, chunk_name)
  local look, name = new_look(), nil
  assert(load_text(code, chunk_name))(look, function(_, found) name = found end)
  return name
end

local REPORTING = "local look, keep = ... local list = {function() keep(look()) end} "

function cases.lends_no_name_across_a_tail_call()
  for _, call in ipairs {
    "local t = {field = function() return list[1]() end} t.field()",
    "local t = {method = function() return list[1]() end} t:method()",
    "function global_name() return list[1]() end global_name()",
    "local function variable() return list[1]() end variable()",
  } do
    expect(tostring(name_in_chunk(REPORTING .. "for i = 1, 3 do " .. call .. " end", "=tail")), "nil")
  end
  local called = name_in_chunk(REPORTING .. "local t = {field = list[1]} t.field()", "=call")
  expect(called, jit and "field" or "t.field")
end

function cases.lends_no_name_from_an_operand_that_was_skipped()
  for _, skipped in ipairs {
    "a.wrong", "a.b.c.d.e.f.g.wrong", "a(" .. ("1, "):rep(100) .. "1).wrong", "(a or b).c.d.e.wrong",
  } do
    local code = REPORTING .. "do (list[1] or " .. skipped .. ")() end"
    expect(tostring(name_in_chunk(code, "=or")), "nil")
  end
end

-- PUC Lua's reader takes a chunk's name for its text, unless it begins with @ or =.
function cases.takes_no_name_from_a_text_that_does_not_fit()
  local function name_of_second_line(line, text)
    local start = "local look, keep = ... local list = {}\n"
    local finish = "\nlist[1] = list[1] or list.f pcall(list[1])"
    return tostring(name_in_chunk(start .. line .. finish, text and start .. text .. finish))
  end
  local right = "list.f = function(a, b) keep(look()) end"
  expect(name_of_second_line(right), jit and "nil" or "list.f")
  expect(name_of_second_line(right .. " -- function wrong()"), jit and "nil" or "list.f")
  for _, text in ipairs {
    "function wrong", "function wrong(a) end", "function wrong(a, c) end", "function wrong(a, b, c) end",
    "function wrong(a, b) { }", "function wrong(a, b)\nend", "function wrong(a: number, b) end",
  } do
    expect(name_of_second_line(right, text), "nil")
  end
  local anonymous = "list[1] = function(a, b) keep(look()) end"
  for _, before in ipairs { " --[[ comment ]] ", " s = '--' ", "\r" } do
    expect(name_of_second_line("function list.wrong(a, b) end" .. before .. anonymous), "nil")
  end
  expect(name_of_second_line("\r" .. anonymous .. "\nfunction list.wrong(a, b) end"), "nil")
end

return cases
