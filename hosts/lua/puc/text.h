/* Names a function of a chunk loaded from a string, by the line that defines it. Signal-safe. */
#ifndef SWV_HOSTS_LUA_PUC_TEXT_H
#define SWV_HOSTS_LUA_PUC_TEXT_H

#include "hosts/lua/puc/objects.h"

/* Finds where the function's first line begins. Fails if the text does not fit the prototype. */
bool swvi_puc_find_definition(const struct reader *reader, const struct proto *proto,
                              struct string text, size_t *start, struct swvi_name *scratch);

/* Appends the name that the line at `start` gives, if any. */
void swvi_puc_name_in_text(const struct reader *reader, struct string text, size_t start,
                           struct swvi_name *name);

#endif
