/* Lua's functions are values and have no names. These are the ways to find one. Signal-safe. */
#ifndef SWV_HOSTS_LUA_PUC_NAMES_H
#define SWV_HOSTS_LUA_PUC_NAMES_H

#include "hosts/lua/name_cache.h"
#include "hosts/lua/puc/objects.h"

/* The call whose function is to be named. */
struct naming {
    const struct reader *reader;
    const struct thread *thread;
    const struct call *call, *parent;
    const struct function *function;
    int index; /* of the physical frame that runs it, or SWV_WALK_UNPLACED */
};

struct lua_texts {
    struct swvi_name name;
    char source[128];
};

/* Sets the frame's name, source, first line and their flags. They may point into `texts`. */
void swvi_puc_name_lua(const struct naming *naming, const struct proto *proto,
                       struct lua_texts *texts, swv_vm_frame *frame);

/* `module` holds the function, or is NULL if that is not known. The name may be left empty. */
void swvi_puc_name_c(const struct naming *naming, const swv_module *module, struct swvi_name *name);

/* Each of these leaves the name empty if it fails. */

/* As the caller's code spells it. Returns false too for a parameter, which is only an alias. */
bool swvi_puc_name_at_call(const struct naming *naming, struct swvi_name *name);

/* By a local variable or an upvalue of a nearby caller or resumer that holds the function. */
bool swvi_puc_name_in_callers(const struct naming *naming, struct swvi_name *name);

/* By the line that defines it, in a chunk whose name is its own text. */
bool swvi_puc_name_in_text(const struct reader *reader, struct string text, int line,
                           struct swvi_name *name);

/*
 * By its place in package.loaded, the globals or a registered metatable. Returns whether any
 * C function there has the same body: C closures share theirs, but not their names.
 */
bool swvi_puc_name_in_tables(const struct naming *naming, struct swvi_name *name);

/* The value under a string key; its tag is 0 if there is none. */
struct value swvi_puc_field(const struct reader *reader, uintptr_t table, const char *key);

/* These keep what fits. The second takes the address of a Lua string. */
void swvi_puc_append(struct swvi_name *name, const char *text);
bool swvi_puc_append_string(const struct reader *reader, struct swvi_name *name, uintptr_t at);

#endif
