/* The stacks of blocked threads in each VM, as an ordinary user. */
#include <stdio.h>
#include <stdlib.h>

#include "tests/cli/scripts.h"

/* `waits PATTERN`: at least 50 periods of waiting have a whole stack that matches. */
static const char prelude[] =
    "record() { stackweave record --wall -o out.swv -o out.folded -- \"$@\" 2>summary; }\n"
    "waits() { { grep -E \"^\\[waiting];[^[].*$1\" out.folded || true; } |\n"
    "  awk '{ sum += $NF } END { exit sum < 50 }' || { cat out.folded >&2; false; }; }\n"
    "cat >naps.lua <<'END'\n"
    "local function nap() local pipe = io.popen('sleep 0.15'); pipe:read('*a'); pipe:close() end\n"
    "local function compare(a, b) nap(); return a < b end\n"
    "local function body() nap() end\n"
    "table.sort({1, 2}, compare)\n"
    "coroutine.wrap(body)()\n"
    "END\n";

static void expect(const char *script)
{
    char *text;
    assert_true(asprintf(&text, "%s%s", prelude, script) > 0);
    expect_script_as_user(text);
    free(text);
}

static void lua_waits_in_callbacks_and_coroutines(void **state)
{
    (void)state;
    expect("for lua in lua5.1 lua5.2 lua5.3 lua5.4 luajit; do\n"
           "  record $lua naps.lua\n"
           "  waits 'table.sort.*compare .naps.lua:2.;nap .naps.lua:1.;file:read;.*read'\n"
           "  waits 'naps.lua:0.;.*body .naps.lua:3.;nap .naps.lua:1.;file:read;.*read'\n"
           "done");
}

static void luajit_waits_in_ffi_calls(void **state)
{
    (void)state;
    expect("cat >calls.lua <<'END'\n"
           "local ffi = require 'ffi'; ffi.cdef 'int poll(void *, unsigned long, int);'\n"
           "local function nap(ms) assert(ffi.C.poll(nil, 0, ms) == 0) end\n"
           "local function cold() nap(150) end\n"
           "local function hot() for i = 1, 1050 do nap(math.floor(i / 1001) * 4) end end\n"
           "cold(); hot()\n"
           "END\n"
           "record luajit calls.lua\n"
           "waits 'cold .calls.lua:3.;nap .calls.lua:2.;.*poll'\n"
           "waits 'hot .calls.lua:4._.j.;nap .calls.lua:2._.i.;.*poll'");
}

static void python_waits_in_each_thread(void **state)
{
    (void)state;
    expect("cat >naps.py <<'END'\n"
           "import select, threading, time\n"
           "def nap(): time.sleep(0.15)\n"
           "def listen(): select.select([], [], [], 0.15)\n"
           "thread = threading.Thread(target=listen); thread.start(); nap(); thread.join()\n"
           "END\n"
           "record /usr/bin/python3 naps.py\n"
           "waits '<module> .naps.py:1.;nap .naps.py:2.;.*time.sleep'\n"
           "waits 'Thread.run .*;listen .naps.py:3.;.*select.select'\n"
           "lacks 'nap .*listen' out.folded; lacks '<module> .naps.*listen' out.folded");
}

static void node_waits_in_a_function_and_in_its_loop(void **state)
{
    (void)state;
    skip_unless("PATH=/usr/bin:/usr/local/bin node -e 0", "node is not installed for all users");
    expect("cat >naps.js <<'END'\n"
           "const cell = new Int32Array(new SharedArrayBuffer(4));\n"
           "function nap() { Atomics.wait(cell, 0, 0, 150); }\n"
           "setTimeout(function later() { nap(); }, 200);\n"
           "END\n"
           "PATH=$prefix/bin:/usr/bin:/usr/local/bin record node naps.js\n"
           "waits 'later .naps.js:3.;nap .naps.js:2.;.*Atomics.wait'\n"
           "waits 'uv_run;.*epoll_p?wait'");
}

static void the_lua_module_has_the_wall_clock(void **state)
{
    (void)state;
    if (SANITIZED)
        skip_because("a stock Lua cannot load a sanitized module");
    skip_unless("test -e stackweave.so", "the module for Lua 5.4 was not built");
    expect("lua5.4 -e 'local sw = require \"stackweave\"; sw.start{clock = \"wall\"}\n"
           "  dofile \"naps.lua\"; sw.stop():save \"out.folded\"'\n"
           "waits 'compare .naps.lua:2.;nap .naps.lua:1.;file:read'");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lua_waits_in_callbacks_and_coroutines),
        cmocka_unit_test(luajit_waits_in_ffi_calls),
        cmocka_unit_test(python_waits_in_each_thread),
        cmocka_unit_test(node_waits_in_a_function_and_in_its_loop),
        cmocka_unit_test(the_lua_module_has_the_wall_clock),
    };
    return cmocka_run_group_tests(tests, install_in_scratch_folder, leave_scratch_folder);
}
