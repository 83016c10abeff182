/* Names a function of a chunk loaded from a string, by the line that defines it. Signal-safe. */
#ifndef SWV_HOSTS_LUA_PUC_TEXT_H
#define SWV_HOSTS_LUA_PUC_TEXT_H

#include "hosts/lua/puc/objects.h"

/* Leaves the name empty if the line gives none, or the text does not fit the prototype. */
void swvi_puc_name_in_text(const struct reader *reader, const struct proto *proto,
                           struct string text, uint64_t definition, struct swvi_name *name);

#endif
