/* Reads the packed lists in which a prototype names its locals and its upvalues. Signal-safe. */
#ifndef SWV_HOSTS_LUA_JIT_VARIABLES_H
#define SWV_HOSTS_LUA_JIT_VARIABLES_H

#include "hosts/lua/jit/objects.h"
#include "hosts/lua/name.h"

/* After an error, or once `end` is reached, a list seems to have ended. */
struct lj_variables {
    const struct lj_reader *reader;
    uintptr_t at, end;
    uintptr_t held;      /* the address of what is in the buffer */
    uint32_t born, life; /* the last local's first instruction, and how many it lives for */
    uint8_t buffer[32];
};

/* The lists fill the end of the prototype's block, and nothing beyond that is read. */
static inline struct lj_variables lj_open_variables(const struct lj_reader *reader,
                                                    const struct lj_function *function,
                                                    uintptr_t list, size_t most_bytes)
{
    size_t left = list ? lj_proto_at(reader, function) + function->proto.size - list : 0;
    return (struct lj_variables){.reader = reader,
                                 .at = list,
                                 .end = list + (left < most_bytes ? left : most_bytes),
                                 .held = list - sizeof((struct lj_variables *)0)->buffer};
}

/* Returns false at the end. A loop's hidden variable has an empty name. */
bool swvi_lj_next_local(struct lj_variables *list, char name[SWVI_NAME_SIZE]);

void swvi_lj_next_upvalue(struct lj_variables *list, char name[SWVI_NAME_SIZE]);

#endif
