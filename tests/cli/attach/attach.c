/* `record -p` and `dump`, on processes that each test starts. */
#include "tests/cli/attach/shell.h"

#define LUA_SCRIPT                                                                          \
    "cat >a.lua <<'END'\n"                                                                  \
    "local function inner() local t = {} for i = 1, 1e4 do t[i] = {} end end\n"             \
    "local function outer() string.gsub('a', 'a', function() inner() return 'b' end) end\n" \
    "io.open('ready', 'w'):close()\n"                                                       \
    "while not io.open('stop') do outer() end\n"                                            \
    "END\n"

static void records_and_leaves_the_process_running(void **state)
{
    (void)state;
    const char *script = HELPERS
        "start $host compute; fds=$(ls /proc/$pid/fd)\n"
        "says 0 \"attached to attach_host ($pid)\" stackweave record -p $pid --duration 50ms\n"
        "says 0 'attach_host' stackweave report stackweave.swv\n"
        "sample ';main;.*computes;adds_up '\n"
        "lacks stackweave_agent w-*.folded\n"
        "await shows \"thread $pid .attach_host., running: +#0 +0x[0-9a-f]+ adds_up .*computes "
        ".*main \"\n"
        "same 1 grep -c ^thread stacks\n"
        "await grep -q 'Threads:.1$' /proc/$pid/status\n"
        "same \"$fds\" ls /proc/$pid/fd; same 1 grep -c memfd:stackweave /proc/$pid/maps\n"
        "finish";
    check(script);
    check_as_user(script);
}

static void ends_with_the_process(void **state)
{
    (void)state;
    check(HELPERS "start $host compute; begin --delay 50ms; await sampled adds_up\n"
                  "says 1 'being sampled already' stackweave record -p $pid -o other.swv\n"
                  "test ! -e other.swv; finish; wait $recorder");
}

static void keeps_the_newest_windows_with_names_from_a_debug_folder(void **state)
{
    (void)state;
    check_as_user(
        HELPERS
        "id=$(readelf -n $host | sed -n 's/.*Build ID: //p'); to=d/.build-id/${id::2}\n"
        "mkdir -p $to; objcopy --only-keep-debug $host $to/${id:2}.debug\n"
        "strip -o bare $host; start ./bare compute\n"
        "stackweave record -q -p $pid --debug-dir d --delay 50ms --every 100ms --keep 2 \\\n"
        "  -o w-%n.folded -o w-%n.swv & recorder=$!\n"
        "await sampled ';computes;adds_up '; await eval 'ls | grep -qE ^w-\\([4-9]\\|..\\).swv'; "
        "end\n"
        "same 2 eval 'ls w-*.swv | wc -l'; test ! -e w-1.folded\n"
        "await eval 'stackweave dump --debug-dir d $pid >stacks; grep -q adds_up stacks'\n"
        "stackweave dump $pid >stacks; lacks adds_up stacks; finish");
}

static void names_a_program_that_the_loader_runs_as_a_command(void **state)
{
    (void)state;
    check(HELPERS "strip -o bare $host; start /lib64/ld-linux-x86-64.so.2 ./bare compute\n"
                  "sample '^bare\\+0x'; await shows ' bare\\+0x'; finish");
}

static void follows_threads_and_children(void **state)
{
    (void)state;
    check_as_user(HELPERS "start $host family; begin; await sampled works_in_old_child\n"
                          "kill -USR1 $pid; await sampled works_later\n"
                          "await sampled works_in_new_child\n"
                          "await sampled 'keep_busy.*computes'; end; finish");
}

static void comes_back_to_a_child_that_was_stopped(void **state)
{
    (void)state;
    check(HELPERS "start $host family\n"
                  "child=$(grep -ls \"^PPid:.$pid$\" /proc/[0-9]*/status | cut -d/ -f3 || :)\n"
                  "kill -STOP $child; begin -o w-%n.swv\n"
                  "await eval 'grep -qs \"is stopped\" w-*.swv'\n"
                  "kill -CONT $child; await sampled works_in_old_child; end; finish");
}

static void reaches_a_thread_that_blocks_all_signals(void **state)
{
    (void)state;
    check_as_user(HELPERS "start $host masked\n"
                          "await shows 'waiting:.*mask_a_worker.*running:.*works_masked'\n"
                          "sample works_masked; sample works_masked; finish");
}

static void reaches_a_thread_that_reads_sigurg(void **state)
{
    (void)state;
    check_as_user(HELPERS "start $host reader; sample read_sigurg; sample read_sigurg; finish");
}

static void follows_the_process_into_another_program(void **state)
{
    (void)state;
    check_as_user(HELPERS "start $host exec; begin; await compgen -G 'w-*'; kill -USR1 $pid\n"
                          "await sampled allocates; end; finish");
}

static void weaves_lua_and_luajit(void **state)
{
    (void)state;
    skip_unless(MAY_DEBUG_SIBLINGS " || [ $(id -u) = 0 ]", "Yama forbids attaching");
    check(HELPERS LUA_SCRIPT "for lua in lua5.1 lua5.4 luajit; do\n"
                             "  rm -f stop; start $lua a.lua\n"
                             "  await shows 'inner .*a.lua:1.*gsub.*outer .*a.lua:2'\n"
                             "  sample 'outer \\(a.lua.*gsub.*inner \\(a.lua'\n"
                             "  sample 'outer \\(a.lua.*gsub.*inner \\(a.lua' --alloc\n"
                             "  touch stop; wait $pid\n"
                             "done");
}

static void weaves_python(void **state)
{
    (void)state;
    check(HELPERS "cat >a.py <<'END'\n"
                  "import os, threading\n"
                  "def inner(x): return sum(range(20000))\n"
                  "def outer(): sorted(range(9), key=inner)\n"
                  "def idle(): done.wait()\n"
                  "done = threading.Event(); threading.Thread(target=idle).start()\n"
                  "open('ready', 'w').close()\n"
                  "while not os.path.exists('stop'): outer()\n"
                  "done.set()\n"
                  "END\n"
                  "start /usr/bin/python3 a.py\n"
                  "await shows 'inner .*a.py:2.*outer .*a.py:3.*waiting:.*idle .*a.py:4'\n"
                  "sample 'outer \\(.*a.py.*inner \\(.*a.py'; sample 'idle \\(.*a.py' --wall\n"
                  "touch stop; wait $pid");
}

static void weaves_node(void **state)
{
    (void)state;
    check(HELPERS
          "cat >a.js <<'END'\n"
          "const fs = require('fs');\n"
          "function inner() { let s = ''; for (let i = 0; i < 1e5; i++) s += i; return s; }\n"
          "function outer() { return 'aa'.replace(/a/g, inner).length; }\n"
          "fs.writeFileSync('ready', '');\n"
          "while (!fs.existsSync('stop')) outer();\n"
          "END\n"
          "start node a.js; await shows 'inner .*a.js.*outer .*a.js'\n"
          "sample 'outer \\(.*a.js.*inner \\(.*a.js'; touch stop; wait $pid");
}

static void serves_profiles(void **state)
{
    (void)state;
    skip_unless("ls lib*/stackweave/stackweave-http.so", "this build has no --serve");
    check(HELPERS
          "start $host compute\n"
          "stackweave record -p $pid --serve 0 2>said & recorder=$!\n"
          "await grep -q 'http://' said; url=$(grep -o 'http://127.0.0.1:[0-9]*' said)\n"
          "/usr/bin/python3 -c 'import gzip, sys, urllib.request as r\n"
          "reply = r.build_opener(r.ProxyHandler({})).open(sys.argv[1]).read()\n"
          "assert b\"adds_up\" in gzip.decompress(reply)' $url/debug/pprof/profile?seconds=1\n"
          "end; finish");
}

/* It sees neither our files nor our sockets, and has other ids for itself and its user. */
static void enters_a_container(void **state)
{
    (void)state;
    skip_unless_attachable();
    skip_unless(MAY_DEBUG_SIBLINGS
                " && unshare -Urmnpf --mount-proc true && { [ $(id -u) != 0 ] || "
                "setpriv --reuid=65534 unshare -Urmnpf --mount-proc true; }",
                "no namespaces can be made");
    const char *script = HELPERS LUA_SCRIPT
        "mkdir own; start unshare -Urmnpf --kill-child --mount-proc sh -c '\n"
        "  mount -t tmpfs none $0/lib*/stackweave; mount -t tmpfs none own\n"
        "  cp /usr/bin/lua5.4 a.lua own; exec own/lua5.4 own/a.lua' $prefix\n"
        "outer=$pid; pid=$(grep -ls \"^PPid:.$outer$\" /proc/[0-9]*/status | cut -d/ -f3 || :)\n"
        "await shows \"thread $pid .*inner .*a.lua:1.*outer .*a.lua:2\"\n"
        "sample 'outer \\(.*a.lua.*gsub.*inner \\(.*a.lua'; touch stop; wait $outer";
    check(script);
    check_as_user(script);
}

static void finds_a_vm_that_is_loaded_later_in_another_mount_namespace(void **state)
{
    (void)state;
    skip_unless_root();
    skip_unless("unshare -m true", "no namespaces can be made");
    check(HELPERS
          "mkdir own; start unshare -m sh -c 'mount -t tmpfs none own\n"
          "  cp /usr/lib/*/libluajit-5.1.so.2 own/vm.so; exec $0 late-vm $PWD/own/vm.so' $host\n"
          "begin; await compgen -G 'w-*'; kill -USR1 $pid; await sampled ';late '; end; finish");
}

static void lets_root_into_a_process_that_its_owner_may_not_debug(void **state)
{
    (void)state;
    skip_unless_root();
    check(HELPERS "chmod 777 .; start $nobody $host undumpable\n"
                  "says 1 'run as root' $nobody stackweave dump $pid\n"
                  "await shows adds_up; sample adds_up; finish\n"
                  "start $host compute\n"
                  "says 1 'it belongs to user 0' $nobody stackweave record -p $pid; finish");
}

static void names_each_obstacle(void **state)
{
    (void)state;
    check(HELPERS
          "says 2 'takes no command' stackweave record -p 7 -- true\n"
          "says 2 'one process' stackweave dump\n"
          "says 2 \"'x'\" stackweave dump x\n"
          "says 1 'no such process' stackweave dump 2147483647\n"
          "echo '#include <stdio.h>\n#include <unistd.h>\n"
          "int main(void) { fopen(\"ready\", \"w\"); pause(); }' >a.c\n" C_COMPILER
          " -static a.c -o static; start ./static\n"
          "says 1 'statically linked; link it' stackweave record -p $pid\n"
          "musl-gcc a.c -o musl; start ./musl; says 1 'with musl' stackweave dump $pid\n"
          "start $host compute; kill -STOP $pid; await grep -q 'State:.T' /proc/$pid/status\n"
          "says 1 'it is stopped' stackweave dump $pid; kill -CONT $pid; finish\n"
          "start $host stuck\n"
          "says 1 'were in a signal handler; try again' stackweave record -p $pid\n"
          "finish; test ! -e stackweave.swv");
}

static void says_that_it_needs_x86_64(void **state)
{
    (void)state;
    if (!ON_AARCH64)
        skip_because("attaching works here");
    expect_script("for verb in dump 'record -p'; do\n"
                  "  says 1 'only on x86-64' " EMULATOR " $prefix/bin/stackweave $verb $$\n"
                  "done; test ! -e stackweave.swv");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(records_and_leaves_the_process_running),
        cmocka_unit_test(ends_with_the_process),
        cmocka_unit_test(keeps_the_newest_windows_with_names_from_a_debug_folder),
        cmocka_unit_test(names_a_program_that_the_loader_runs_as_a_command),
        cmocka_unit_test(follows_threads_and_children),
        cmocka_unit_test(comes_back_to_a_child_that_was_stopped),
        cmocka_unit_test(reaches_a_thread_that_blocks_all_signals),
        cmocka_unit_test(reaches_a_thread_that_reads_sigurg),
        cmocka_unit_test(follows_the_process_into_another_program),
        cmocka_unit_test(weaves_lua_and_luajit),
        cmocka_unit_test(weaves_python),
        cmocka_unit_test(weaves_node),
        cmocka_unit_test(serves_profiles),
        cmocka_unit_test(enters_a_container),
        cmocka_unit_test(finds_a_vm_that_is_loaded_later_in_another_mount_namespace),
        cmocka_unit_test(lets_root_into_a_process_that_its_owner_may_not_debug),
        cmocka_unit_test(names_each_obstacle),
        cmocka_unit_test(says_that_it_needs_x86_64),
    };
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, install_with_host, leave_scratch_folder);
}
