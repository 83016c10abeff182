/* Work whose stacks are known: each function has one caller, but for spin. */
#ifndef SWV_TESTS_EMULATED_WORK_H
#define SWV_TESTS_EMULATED_WORK_H

/* All times are milliseconds of the calling thread's CPU time. */
void spin(long ms);
int leaf(int value); /* called by spin */

/* Each calls spin. */
void light(long ms);
void heavy(long ms);

/* main chunk, outer, string.gsub, callback and from_lua, which calls last(ms). */
void through_lua(void (*last)(long ms), long ms);

/* The folded stack of through_lua(heavy, ...), as a regular expression. */
#define WOVEN_STACK                                                                         \
    ";through_lua;.*main chunk \\(work:0\\);outer \\(work:4\\);.*string\\.gsub.*;callback " \
    "\\(work:1\\);from_lua[^;]*;heavy;spin"

#endif
