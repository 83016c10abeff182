/* What a report leads with, how it fits a terminal, its table of threads, and --source. */
#include "tests/cli/scripts.h"
#include "tests/profile/checks.h"

#include <string.h>

/* `report` prints a report from its first table on, with each run of spaces as one. */
#define REPORT                                                                                    \
    "unset COLUMNS\n"                                                                             \
    "report() { stackweave report \"$@\" | sed '1,/^$/d; s/  */ /g; s/^ //'; }\n"                 \
    "widest() { stackweave report \"$@\" | sed '1,/^$/d' | awk 'length > n { n = length } END { " \
    "print n }'; }\n"

static void finish(struct swvi_writer *writer)
{
    assert_int_equal(swvi_writer_finish(writer, NULL), 0);
    swvi_writer_free(writer);
}

static void write_script_share(const char *path, uint32_t percent)
{
    struct swvi_writer *writer = open_writer(path);
    ADD(writer, SAMPLE(.weight = percent), script("f", "a.lua", 1, 2, 0), native("leaf", 0));
    ADD(writer, SAMPLE(.weight = 100 - percent), native("serve", 0));
    finish(writer);
}

static void script_lines_come_first_in_a_scripted_program(void **state)
{
    (void)state;
    write_script_share("much.swv", 25);
    write_script_share("little.swv", 24);
    expect_script(REPORT
                  "order() { report \"$@\" | grep -oE 'Script line|Function|Thread' | xargs; }\n"
                  "same 'Script line Function' order ../much.swv\n"
                  "same 'Function Script line' order ../little.swv\n");
}

static void a_distributions_vm_shows_no_offsets_unless_asked(void **state)
{
    (void)state;
    skip_unless("command -v luajit", "no luajit");
    expect_script(REPORT
                  "echo 'local t = os.clock() while os.clock() < t + 0.3 do "
                  "for i = 1, 1e4 do G = {tostring(i) .. t} end end' >app.lua\n"
                  "stackweave record -o a.swv -- luajit app.lua 2>summary\n"
                  "report a.swv -n 0 >folded\n"
                  "report a.swv -n 0 --vm-internals >whole\n"
                  "grep -m1 '^  Self' summary | grep -q 'Script line'\n"
                  "same 0 awk '/luajit[^ ]*\\+0x/ { n++ } END { print n + 0 }' summary folded\n"
                  "lacks 'garbage collector' whole\n"
                  /* A LuaJIT that has its symbols has nothing to fold. */
                  "offset=$(awk '/luajit[^ ]*\\+0x/ { print $NF; exit }' whole)\n"
                  "[ -n \"$offset\" ] || exit 0\n"
                  "grep -qF '[garbage collector]' folded\n"
                  "says 0 \"$offset\" stackweave report a.swv --callers \"$offset\"\n"
                  "says 0 \"$offset\" stackweave report a.swv --addresses -n 0\n");
}

static void rows_fit_the_width_unless_names_are_kept_whole(void **state)
{
    (void)state;
    char name[1100], *end = stpcpy(name, "db::Table<");
    for (int i = 0; i < 40; i++)
        end = stpcpy(end, "std::pair<int, char>, ");
    stpcpy(end, "int>::find(int, long)");
    struct swvi_writer *writer = open_writer("wide.swv");
    swv_source_frame f = script("Router.dispatch_request", "request_router.lua", 100, 120, 0);
    ADD(writer, SAMPLE(.weight = 3), f, native(name, 0));
    ADD(writer, SAMPLE(.activity = SWV_ACTIVITY_JIT), f);
    finish(writer);
    expect_script(
        REPORT "cp ../wide.swv .\n"
               "for options in '' --lines --tree '--callers find' --addresses; do\n"
               "  for width in 80 100 132; do test $(COLUMNS=$width widest wide.swv $options) -le "
               "$width; done\n"
               "  test $(widest wide.swv $options) -le 160\n"
               "  test $(COLUMNS=80 widest wide.swv $options --full-names) -gt 900\n"
               "done\n"
               "says 0 '75.0% - - - 75.0 db::Table<...>::find(int, long) [lua]' report wide.swv\n"
               "export COLUMNS=80\n"
               "says 0 'Self time JIT native Total Function' report wide.swv\n"
               "says 0 'request (request_router.lua:100) at line 120' report wide.swv\n");
}

static void threads_and_processes_have_a_short_table(void **state)
{
    (void)state;
    struct swvi_writer *writer = open_writer("many.swv");
    swv_source_frame f = native("f", 0);
    ADD(writer, SAMPLE(10, 10, "server", "main", .weight = 10), f);
    ADD(writer, SAMPLE(10, 11, "server", "io\n", .weight = 43), f);
    for (uint32_t i = 0; i < 20; i++)
        ADD(writer, SAMPLE(100 + i, 0, "cc1", "cc1", .weight = 1), f);
    for (uint32_t i = 0; i < 6; i++)
        ADD(writer, SAMPLE(200 + i, 0, (char[]){(char)('a' + i), 0}, .weight = 7 - i), f);
    finish(writer);
    expect_script(REPORT
                  "table() { report ../many.swv \"$@\" | sed -n '/^Share/,$p' | paste -sd'|'; }\n"
                  "same 'Share time Process and thread|53.0% 53 ms server (process 10)|"
                  "43.0% 43 ms io\\x0a (thread 11)|10.0% 10 ms main (thread 10)|"
                  "20.0% 20 ms cc1 (20 processes)|7.0% 7.0 ms a (process 200)|"
                  "6.0% 6.0 ms b (process 201)|5.0% 5.0 ms c (process 202)|"
                  "9.0% 9.0 ms 3 other processes' table\n"
                  "same 'Share time Thread|81.1% 43 ms io\\x0a (thread 11)|"
                  "18.9% 10 ms main (thread 10)' table --process server\n"
                  "same '' table --thread 11\n"
                  "says 0 'cc1 (process 119)' table -n 0\n");
}

static void source_gives_each_line_its_share(void **state)
{
    (void)state;
    static const char text[] = "local x\nfunction f()\n\tg('\x1b')\r\n  f()\n  x = 1\n  x = 2\n"
                               "  return x\nend\nfunction other() end\n";
    write_file("a.lua", text, strlen(text));
    struct swvi_writer *writer = open_writer("lines.swv");
    swv_source_frame calls = script("f", "a.lua", 2, 3, 0), recurs = script("f", "a.lua", 2, 4, 0);
    swv_source_frame span = script("f", "a.lua", 2, 5, 0), chunk = script("g", "=stdin", 1, 1, 0);
    span.line_end = 6;
    chunk.flags &= ~(uint32_t)SWV_FRAME_SOURCE_FILE;
    ADD(writer, SAMPLE(.weight = 4), calls, chunk);
    ADD(writer, SAMPLE(.weight = 3), recurs, recurs, calls);
    ADD(writer, SAMPLE(.weight = 2), span);
    ADD(writer, SAMPLE(.weight = 1), script("f", "a.lua", 2, 0, 0), native("leaf", 0));
    finish(writer);
    expect_script(
        REPORT
        "cp ../lines.swv ../a.lua .\n"
        "listing() { report lines.swv --source f | grep -v ^File | paste -sd'|'; }\n"
        "same \"Function: f (a.lua:2)|Share: 50.0% self, 100.0% total (10 ms)|Self Total Line|"
        "2 function f()|30.0% 70.0% 3 g('\\x1b')|- 30.0% 4 f()|20.0% 20.0% on one of lines 5-6|"
        "5 x = 1|6 x = 2|7 return x|8 end|- 10.0% on no known line\" listing\n"
        "says 0 'a.lua was changed after the recording began' report lines.swv --source f\n"
        "touch -d 2001-01-01 a.lua\n"
        "says 0 'a.lua (the recording has no checksum' report lines.swv --source f\n"
        "rm a.lua; mkfifo a.lua\n"
        "says 0 'a.lua is not a regular file' report lines.swv --source f\n"
        "rm a.lua; ln -s /dev/zero a.lua\n"
        "says 0 'a.lua is not a regular file' report lines.swv --source f\n"
        "rm a.lua; truncate -s 65M a.lua\n"
        "says 0 'a.lua cannot be read (File too large)' report lines.swv --source f\n"
        "says 0 '=stdin is not a file' report lines.swv --source g\n"
        "says 0 'has no lines for it' report lines.swv --source leaf\n"
        "says 1 \"function named 'absent'\" stackweave report lines.swv --source absent\n"
        "says 2 'different reports' stackweave report lines.swv --source f --tree\n");
}

static void a_cxx_function_is_found_by_its_bare_name(void **state)
{
    (void)state;
    static const char *const names[] = {"work(int)",
                                        "work(int)::{lambda(int)#1}::operator()(int) const",
                                        "void std::sort<work(int)::{lambda(int)#1}>(int*)",
                                        "std::pair<int, int> db::Table<a::b>::sort_keys(long)",
                                        "(anonymous namespace)::Row::operator<(Row const&) const",
                                        "db::Row::operator[](int)",
                                        "db::text[abi:cxx11](int)"};
    struct swvi_writer *writer = open_writer("cxx.swv");
    for (uint32_t i = 0; i < ARRAY_LENGTH(names); i++)
        ADD(writer, SAMPLE(.weight = i + 1), native(names[i], 0));
    ADD(writer, SAMPLE(.weight = 9, .stack_flags = SWV_STACK_VM_LOST), native("text_of", 0));
    finish(writer);
    expect_script(REPORT "found() { report ../cxx.swv --source \"$1\" | grep -o '([0-9.]* ms)' "
                         "| xargs; }\n"
                         "same '(1.0 ms)' found work\n"
                         "same '(2.0 ms)' found 'operator()'\n"
                         "same '(3.0 ms)' found sort\n"
                         "same '(4.0 ms)' found sort_keys\n"
                         "same '(5.0 ms)' found 'operator<'\n"
                         "same '(6.0 ms)' found 'operator[]'\n"
                         "same '(7.0 ms)' found text\n"
                         "same '(4.0 ms) (3.0 ms)' found sor\n"
                         "says 0 'It is no function' report ../cxx.swv --source 'frames lost'\n");
}

static void source_may_mix_tabs_and_spaces(void **state)
{
    (void)state;
    static const char text[] = "    void f()\n    {\n      if (a)\n\t{\n\t  b();\n\t}\n"
                               "      c();\n    }\n    void g() {}\n";
    write_file("tabs.h", text, strlen(text));
    struct swvi_writer *writer = open_writer("tabs.swv");
    swv_source_frame f = native("f", 0);
    f.source = "tabs.h";
    f.first_line = 1;
    f.line = 3;
    ADD(writer, SAMPLE(0), f);
    finish(writer);
    expect_script(REPORT "cp ../tabs.swv ../tabs.h .\n"
                         "stackweave report tabs.swv --source f >listing\n"
                         "grep -qE ' 4 {10}[{]$' listing\n"
                         "tail -1 listing | grep -qE ' 8 {6}[}]$'\n");
}

/* Follows the recording, in `tree`, of a function `hot` in $file that has a line with "heavy". */
#define FOLLOWS_THE_FILE                                        \
    "cd ..\n"                                                   \
    "report a.swv --source hot >listing\n"                      \
    "grep -qxF \"File: $(pwd -P)/tree/$file\" listing\n"        \
    "grep -qE '^[0-9.%-]+ [0-9.]+% [0-9]+ .*heavy' listing\n"   \
    "lacks elsewhere listing\n"                                 \
    "touch tree/$file\n"                                        \
    "report a.swv --source hot | cmp - listing\n"               \
    "mv tree moved\n"                                           \
    "says 0 \"$file is gone\" report a.swv --source hot\n"      \
    "(cd moved && says 0 heavy report ../a.swv --source hot)\n" \
    "mkdir tree\n"                                              \
    "sed s/heavy/light/ moved/$file >tree/$file\n"              \
    "touch -d 2001-01-01 tree/$file\n"                          \
    "report a.swv --source hot >listing\n"                      \
    "grep -qF \"$file has changed\" listing\n"                  \
    "grep -qE '^[0-9.%-]+ [0-9.]+% [0-9]+$' listing\n"          \
    "lacks light listing\n"

static void source_follows_a_scripts_file(void **state)
{
    (void)state;
    skip_unless("command -v lua5.4", "no lua5.4");
    expect_script(REPORT "mkdir tree; cd tree; file=app.lua\n"
                         "printf '%s\\n' 'local function hot()' '  while os.clock() < 0.2 do' "
                         "'    for heavy = 1, 1e5 do end' '  end' end 'hot() -- elsewhere' >$file\n"
                         "stackweave record -q -o ../a.swv -- lua5.4 $file\n" FOLLOWS_THE_FILE);
}

static void source_follows_a_c_file(void **state)
{
    (void)state;
    expect_script(REPORT "mkdir tree; cd tree; file=app.c\n"
                         "printf '%s\\n' '#include <time.h>' 'void hot(void)' '{' "
                         "'    while (clock() < CLOCKS_PER_SEC / 5)' "
                         "'        for (volatile int heavy = 0; heavy < 100000; heavy++) {}' '}' "
                         "'int main(void) { hot(); } /* elsewhere */' >$file\n" C_COMPILER
                         " -g -o app $file\n"
                         "stackweave record -q -o ../a.swv -- ./app\n"
                         "touch -d 2001-01-01 app\n"
                         "stackweave record -q -o stale.swv -- ./app\n"
                         "says 0 'changed after the program was built' report stale.swv --source "
                         "hot\n" FOLLOWS_THE_FILE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(script_lines_come_first_in_a_scripted_program),
        cmocka_unit_test(a_distributions_vm_shows_no_offsets_unless_asked),
        cmocka_unit_test(rows_fit_the_width_unless_names_are_kept_whole),
        cmocka_unit_test(threads_and_processes_have_a_short_table),
        cmocka_unit_test(source_gives_each_line_its_share),
        cmocka_unit_test(a_cxx_function_is_found_by_its_bare_name),
        cmocka_unit_test(source_may_mix_tabs_and_spaces),
        cmocka_unit_test(source_follows_a_scripts_file),
        cmocka_unit_test(source_follows_a_c_file),
    };
    return cmocka_run_group_tests(tests, install_in_scratch_folder, leave_scratch_folder);
}
