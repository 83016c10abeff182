/* Running the scenes of victim/, and reading their reports. */
#ifndef SWV_TESTS_RUNTIME_CRASH_SCENES_H
#define SWV_TESTS_RUNTIME_CRASH_SCENES_H

#include "tests/support/test.h"

#define CATCH STACKWEAVE_COMMAND " catch --timeout 60 "
#define EMBEDDED TEST_BIN_DIR "/crash_victim_embedded"
#define PLAIN TEST_BIN_DIR "/crash_victim"
#define NAMES "stackweave: the same, with names\n"

extern const char *victim; /* the command that a scene's arguments follow */
extern struct run last;

/* Call it first. The program's argument, if any, chooses tests. */
void prepare_scenes(int argc, char **argv);

/* Set-ups for a group, whose tear-down is leave_scratch_folder. */
int use_embedded(void **state);
int use_catch(void **state);

void run_scene(const char *arguments, int status);

int count_of(const char *text, const char *part);
const char *named_part(void);

#define assert_in_order(text, ...) in_order(text, (const char *[]){__VA_ARGS__, NULL})
void in_order(const char *text, const char *const *parts);
void assert_one_whole_report(void);
void assert_overflow(const char *scene, const char *inner, const char *middle, const char *outer);

#endif
