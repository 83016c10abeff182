-- The scenes of labels.c. seen() gives the labels that a sample would get from coroutines.
label = require("stackweave").label
local wrap, yield = coroutine.wrap, coroutine.yield

local function equal(got, wanted)
  if got ~= wanted then error(("%q, and not %q"):format(tostring(got), tostring(wanted)), 2) end
end

local function inside(key, value, body)
  wrap(function() label(key, value); body() end)()
end

function request(route)
  return function()
    label("route", route)
    while true do yield(seen()) end
  end
end

local function watch()
  while true do yield(seen()) end
end

function each_coroutine_keeps_its_own()
  local heavy, light = wrap(request "heavy"), coroutine.create(request "light")
  for _ = 1, 2 do
    equal(heavy(), "route=heavy ")
    equal(seen(), "")
    equal(select(2, coroutine.resume(light)), "route=light ")
    equal(wrap(watch)(), "")
  end
  assert(not pcall(inside, "route", "failed", error))
  equal(seen(), "")
end

function a_resumer_lends_its_labels()
  local shared
  inside("route", "a", function()
    shared = wrap(watch)
    equal(shared(), "route=a ")
    equal(wrap(function() return (shared()) end)(), "route=a ")
  end)
  inside("route", "b", function() equal(shared(), "route=b ") end)
  equal(shared(), "")
end

function inner_overrides_outer_until_it_is_removed()
  inside("route", "outer", function()
    label("user", "ann")
    inside("route", "inner", function()
      equal(seen(), "route=inner user=ann ")
      label("route", "")
      equal(seen(), "route= user=ann ")
      label "route"
      label "user"
      equal(seen(), "route=outer user=ann ")
    end)
    label "route"
    equal(seen(), "user=ann ")
  end)
end

function a_tail_call_keeps_them()
  local function handle() label("user", "ann"); return (seen()) end
  equal(wrap(function() label("route", "a"); return handle() end)(), "route=a user=ann ")
  equal(wrap(function(...) label("route", "b"); return handle(...) end)(1), "route=b user=ann ")
  equal(wrap(function(...) label("route", "c"); return (handle(...)) end)(1), "route=c user=ann ")
  equal(select(2, wrap(function() return pcall(handle) end)()), "user=ann ")
end

function each_coroutine_has_its_own_limits()
  local function fill(level)
    local text = ""
    for i = 1, 8 do
      local key, value = level .. i .. ("k"):rep(61), ("v"):rep(level == 5 and 255 or i)
      label(key, value)
      text = text .. key .. "=" .. value .. " "
    end
    assert(select(2, pcall(label, "ninth", "value")):find "too many labels")
    assert(select(2, pcall(label, "key", ("v"):rep(256))):find "too long")
    if level == 5 then return text, seen() end
    local inner, got = wrap(fill)(level + 1)
    return level > 1 and inner .. text or inner, got -- a sample has room for the innermost 32
  end
  local wanted, got = wrap(fill)(1)
  equal(got, wanted)
end

function c_functions_and_finalizers_have_them()
  local finalized
  local function finalize() finalized = seen() end
  inside("route", "a", function()
    equal(("x"):gsub("x", seen), "route=a ")
    equal(select(2, xpcall(error, seen)), "route=a ")
    equal(seen(), "route=a ")
    collectgarbage "stop"
    wrap(function()
      if newproxy then getmetatable(newproxy(true)).__gc = finalize end
      if not newproxy then setmetatable({}, {__gc = finalize}) end
    end)()
    collectgarbage()
  end)
  equal(finalized, "route=a ")
end

-- The collector runs in its own small steps, so addresses are reused in the middle of its cycles.
function a_reused_address_has_none()
  local labelled, reused = {}, 0
  for i = 1, 3000 do
    local has_label = i % 3 ~= 0
    local coro = coroutine.create(has_label and request(i) or watch)
    local address = tostring(coro)
    equal(select(2, coroutine.resume(coro)), has_label and "route=" .. i .. " " or "")
    if labelled[address] and not has_label then reused = reused + 1 end
    labelled[address] = has_label
  end
  -- A sanitizer holds freed memory back.
  assert(reused > 20 or SANITIZED, reused)
end

function nothing_is_kept_of_a_collected_coroutine()
  local alive = setmetatable({}, {__mode = "k"})
  local function abandon(first, last)
    for i = first, last do
      local coro = coroutine.create(function() label("route", ("v"):rep(200) .. i); yield() end)
      alive[coro] = assert(coroutine.resume(coro))
      if i % 100 == 0 then collectgarbage() end
    end
  end
  local function measure(first, last)
    wrap(abandon)(first, last)
    collectgarbage()
    equal(next(alive), nil)
    collectgarbage()
    return collectgarbage "count"
  end
  local before = measure(1, 500)
  assert(measure(501, 3500) - before < 60) -- their labels alone take 600
end

function thousands_are_told_apart()
  local requests = {}
  for i = 1, 2000 do requests[i] = wrap(request(i)); requests[i]() end
  collectgarbage()
  for i = 1, #requests do equal(requests[i](), "route=" .. i .. " ") end
end

function deep_stacks()
  local function in_lua(calls)
    if calls == 0 then return (seen()) end
    return (in_lua(calls - 1))
  end
  local function nested(count)
    if count == 0 then return (seen()) end
    return (wrap(nested)(count - 1))
  end
  inside("route", "outer", function()
    label("user", "ann")
    inside("route", "inner", function()
      equal(in_lua(3000), "route=inner user=ann ")
      equal(nested(40), "route=inner user=ann ")
      equal(seen_from_below(3000), "route=inner user=ann ")
      -- The coroutines' frames fall on each side of the end of a stretch.
      for frames = 0, 100 do equal(seen_from_below(frames), "route=inner user=ann ") end
    end)
  end)
end

function steps()
  collectgarbage "stop"
  inside("user", "ann", function()
    -- Some of these insertions make the tables grow.
    for _ = 1, 4 do
      local coro = wrap(function() label("route", "a"); label("route", "b"); yield() end)
      equal(seen_at_each_step(coro), "|user=ann |route=a user=ann |route=b user=ann |user=ann ")
    end

    -- On LuaJIT this runs a trace, and leaves it by an exit.
    local counter = wrap(function()
      label("route", "c")
      local count = 500
      while true do
        local sum = 0
        for i = 1, count do sum = sum + i % 7 end
        count = 20
        yield(sum)
      end
    end)
    counter()
    assert(not jit or require("jit.util").traceinfo(1))
    equal(seen_at_each_step(counter), "|user=ann |route=c user=ann |user=ann ")
  end)
end
